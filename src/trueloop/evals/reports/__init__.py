"""Runs and comparisons in a terminal and as files."""
