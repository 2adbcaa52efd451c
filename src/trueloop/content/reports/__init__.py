"""Findings in a terminal and as files."""
