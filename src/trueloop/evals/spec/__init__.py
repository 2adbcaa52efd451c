"""A suite as the user writes it: its cases, target and scorers."""
