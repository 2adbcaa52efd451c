"""Contracts: freeze one, judge work against it, and run an agent until it is met."""
