"""Suites: running, comparing and exporting them."""
