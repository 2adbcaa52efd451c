"""Summaries of one run, and comparisons of two."""
