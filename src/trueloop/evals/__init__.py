"""Evaluation: score a system on a suite of cases, and compare runs."""
