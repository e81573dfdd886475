"""Formulas from tables."""
