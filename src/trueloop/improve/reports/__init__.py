"""Campaigns and diagnoses as JSON, in a terminal and as files."""
