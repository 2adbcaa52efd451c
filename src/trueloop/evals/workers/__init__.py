"""Processes in which the user's functions run, so that one can hang or crash without harm."""
