"""What trueloop knows about each kind of project: its toolchain, its checks, its tests and their harness."""

from trueloop.ecosystems.canaries import add_canaries as plant
from trueloop.ecosystems.canaries import files_holding as hosts_of
from trueloop.ecosystems.commands import focus, installs, naming_its_tests, runs_tests, with_report
from trueloop.ecosystems.detection import detect
from trueloop.ecosystems.ecosystem import Detected
from trueloop.ecosystems.harness import harness_changes as machinery
from trueloop.ecosystems.harness import is_manifest
from trueloop.ecosystems.instruments import instrumented
from trueloop.ecosystems.layout import is_test_helper
from trueloop.ecosystems.mutants import with_mutants
from trueloop.ecosystems.toolchains import check_env as seeded

RUN_ENV: dict[str, str] = {}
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
