"""Grouping bad cases by their cause."""

from trueloop.improve.diagnosis.groups import CauseExample, Group, diagnose
from trueloop.improve.diagnosis.sample import CaseTrial, Cause
from trueloop.improve.diagnosis.scope import Scope

__all__ = ["CaseTrial", "Cause", "CauseExample", "Group", "Scope", "diagnose"]
