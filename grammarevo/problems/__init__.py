"""A problem, and loading one from a module."""
