"""Turning a population into scores."""
