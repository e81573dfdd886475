"""Probability models. Each refines the user's grammar into a table for the one mapper."""
