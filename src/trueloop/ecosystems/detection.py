"""Recognising a project: its checks, and the files that hold its tests."""

from collections.abc import Sequence
from pathlib import Path

from trueloop.core.text import listed
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.commands import with_report
from trueloop.ecosystems.ecosystem import Detected
from trueloop.ecosystems.known import ECOSYSTEMS
from trueloop.ecosystems.layout import Project


def detect(folder: Path, files: Sequence[str]) -> Detected:
    """Recognise the project in `folder`.

    `files` are the project's files that git does not ignore, as paths from `folder`.
    """
    project = Project(folder, files)
    found = list(filter(None, (ecosystem.detect(project) for ecosystem in ECOSYSTEMS)))
    checks: dict[str, Check] = {}
    for detected in found:
        for name, check in detected.checks.items():
            unique = f"{name}-{detected.kinds[0].replace(':', '-')}" if name in checks else name
            checks[unique] = with_report(check.run, folder) if name.startswith("tests") else check
    notes = [note for detected in found for note in detected.notes]
    inner = [] if checks else project.matching(r".+/(?:package\.json|go\.mod|Cargo\.toml|pom\.xml|pyproject\.toml)")
    if inner:
        folders = sorted({path.rpartition("/")[0] for path in inner})
        notes.append(f"There are projects in {listed(folders)}; start from the folder of the one you mean.")
    return Detected(
        kinds=tuple(kind for detected in found for kind in detected.kinds),
        checks=checks,
        protect=tuple(dict.fromkeys(pattern for detected in found for pattern in detected.protect)),
        notes=tuple(notes),
        generated=tuple(path for detected in found for path in detected.generated),
        end_to_end=next(filter(None, (detected.end_to_end for detected in found)), ""),
    )
