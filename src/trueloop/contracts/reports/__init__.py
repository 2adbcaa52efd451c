"""Verdicts, loops and drafts as JSON, in a terminal and as files."""
