"""Judging what a page means, with a small entailment model that runs on the user's machine."""
