"""Calling a fitness in other processes, here or on a cluster."""
