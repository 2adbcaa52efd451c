"""Agents do the work; trueloop decides, from evidence, whether it is done and whether it is better."""
