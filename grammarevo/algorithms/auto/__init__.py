"""The default algorithm. docs/algorithms.md explains it."""
