"""Grouping bad cases by their cause."""

from trueloop.improve.diagnosis.groups import CauseExample, Group, diagnose
from trueloop.improve.diagnosis.sample import CaseTrial, Cause

__all__ = ["CaseTrial", "Cause", "CauseExample", "Group", "diagnose"]
