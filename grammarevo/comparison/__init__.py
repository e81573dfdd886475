"""Several runs side by side: comparisons, their statistics, and traces."""
