"""Rendering what the ledger holds: for a terminal, as Markdown, JUnit or one HTML file."""
