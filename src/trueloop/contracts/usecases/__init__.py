"""Contracts: freezing, checking and looping until one is met."""
