"""What we know about each kind of project: its checks, its tests, and the machinery that runs them."""

from trueloop.projects.commands import RUN_ENV, focus, installs, naming_its_tests, runs_tests, seeded, with_report
from trueloop.projects.detection import detect
from trueloop.projects.ecosystem import Detected
from trueloop.projects.instruments import instrumented
from trueloop.projects.layout import is_test_helper
from trueloop.projects.mutants import with_mutants
from trueloop.projects.plants import hosts_of, plant
from trueloop.projects.steering import is_manifest, machinery

__all__ = [
    "RUN_ENV",
    "Detected",
    "detect",
    "focus",
    "hosts_of",
    "installs",
    "instrumented",
    "is_manifest",
    "is_test_helper",
    "machinery",
    "naming_its_tests",
    "plant",
    "runs_tests",
    "seeded",
    "with_mutants",
    "with_report",
]
