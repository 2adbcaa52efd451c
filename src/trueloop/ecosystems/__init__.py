"""What we know about each kind of project: its checks, its tests, and the machinery that runs them."""

from trueloop.ecosystems.canaries import hosts_of, plant
from trueloop.ecosystems.commands import RUN_ENV, focus, installs, naming_its_tests, runs_tests, seeded, with_report
from trueloop.ecosystems.detection import detect
from trueloop.ecosystems.ecosystem import Detected
from trueloop.ecosystems.harness import is_manifest, machinery
from trueloop.ecosystems.instruments import instrumented
from trueloop.ecosystems.layout import is_test_helper
from trueloop.ecosystems.mutants import with_mutants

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
