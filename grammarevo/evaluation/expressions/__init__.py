"""Compiled expressions."""
