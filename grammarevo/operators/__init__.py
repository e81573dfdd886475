"""Variation and selection, for any algorithm to use."""
