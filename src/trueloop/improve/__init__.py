"""Raising a suite's score: from bad cases to their cause, to a small patch, through the gates to a branch.

`campaign.py` puts the parts together, and is the place to start reading.
"""
