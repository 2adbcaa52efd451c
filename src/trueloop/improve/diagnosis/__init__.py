"""Grouping bad cases by their cause."""

from trueloop.improve.diagnosis.groups import Example, Group, diagnose
from trueloop.improve.diagnosis.sample import Cause, Sample

__all__ = ["Cause", "Example", "Group", "Sample", "diagnose"]
