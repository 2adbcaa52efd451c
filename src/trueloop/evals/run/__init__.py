"""Cases to results."""
