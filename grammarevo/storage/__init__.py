"""Saved runs: their folder, their files, and going on from them."""
