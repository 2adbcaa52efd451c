"""Snapshots of the user's project, and confined copies of them in which commands run."""
