"""Pretty-printing, progress, plots and the report."""
