"""Running one check, and reading what it says."""

import os
import re
import secrets
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trueloop.core.results import Evidence, Result
from trueloop.core.secrets import redact
from trueloop.core.text import clip, plain
from trueloop.ecosystems import reports as readers
from trueloop.ecosystems.check import REPORT, Check
from trueloop.ecosystems.commands import naming_its_tests
from trueloop.ecosystems.instruments import instrumented
from trueloop.ecosystems.invocation import Order
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.toolchains import check_env
from trueloop.experiments.attachments import Attachment, attachments_of
from trueloop.experiments.masked_ids import masked_ids
from trueloop.runtime import process
from trueloop.workcopy.sandbox import RunDir, allowed_variables

LOG_BYTES = 1_000_000
_EXCERPT_BYTES = 5_000


@dataclass(frozen=True)
class CheckRun:
    """What one check did in one run."""

    name: str
    code: int
    seconds: float
    log: str
    excerpt: str
    findings: tuple[readers.Finding, ...] = ()
    """The lint, type or compile errors that the log shows."""
    timed_out: bool = False
    could_not_start: bool = False
    tests: tuple[Result, ...] = ()
    broken_report: str = ""
    attachments: tuple[Attachment, ...] = ()

    @property
    def succeeded(self) -> bool:
        return self.code == 0 and not self.timed_out


def environment(names: Sequence[str], seed: int) -> dict[str, str]:
    """Checks run the agent's code, so they get the variables that find tools, those in `names`, and no others."""
    named = {name: os.environ[name] for name in names if name in os.environ}
    return {**allowed_variables(os.environ), **check_env(seed), **named}


def run_check(
    run_dir: RunDir,
    name: str,
    check: Check,
    *,
    env: Mapping[str, str],
    timeout: float,
    masked: Sequence[str],
    known: Collection[str] = (),
    order: Order | None = None,
    most_bytes: int | None = None,
) -> CheckRun:
    """`masked` are texts, such as keys, that must not get into what is kept. `known` are the ids that were frozen."""
    base, seen_at = run_dir.folder / run_dir.root, run_dir.seen_at / run_dir.root
    promised = REPORT in check.run or bool(check.report)
    if name not in known:  # Or it was frozen by its exit code, and is judged by that.
        check = naming_its_tests(check, base)
    token = secrets.token_hex(4)
    report, reporters = run_dir.exchange / f"report-{token}.xml", run_dir.exchange / f"reporters-{token}"
    for stale in _reports(check, report, base):  # A report that came with the snapshot is only a claim.
        stale.unlink()
    fitted = instrumented(check.run, env, project=base, folder=reporters, order=order)
    script = _with_report_path(fitted.command, report)
    if most_bytes:  # Of data, since Node and Go reserve far more addresses than they use.
        script = f"ulimit -d {most_bytes // 1024} 2>/dev/null; {script}"
    command = process.shell(_through_a_file(script, reporters / "output") if check.only_new else script)
    finished = run_dir.run(command, env=fitted.env, timeout=timeout, merge=True)
    shutil.rmtree(reporters, ignore_errors=True)
    output = plain(finished.stdout)
    tests, broken = None, ""
    reports, events = _reports(check, report, base), _written(fitted.unittest_events)
    try:
        if reports or not promised:
            tests = readers.read_tests(
                output=output,
                reports=reports,
                base=base,
                seen_at=seen_at,
                unittest_events=events,
                node_report=_written(fitted.node_report),
                succeeded=finished.code == 0,
                masked=masked,
            )
    except readers.BrokenReport as error:
        broken = str(error).replace(str(report), REPORT).replace(report.name, REPORT)
    if finished.flooded and tests and not reports and not events:
        tests, broken = None, "the results are in the output, which passed the limit of 64 MB"

    def clean(text: str) -> str:
        return redact(text, masked).replace(str(report), REPORT).replace(str(reporters), "trueloop")

    failed, output = finished.code != 0, clean(output)
    place = Place(base, seen_at)
    findings = readers.findings_in(place.relative(output)) if failed and not any(t.passed for t in tests or ()) else []
    ids = masked_ids([test.case for test in tests or ()], masked, known)
    results = tuple(
        replace(
            test,
            case=case,
            family=name,
            evidence=tuple(Evidence(e.source, clean(e.message), clean(e.detail)) for e in test.evidence),
        )
        for case, test in zip(ids, tests or (), strict=True)
    )
    return CheckRun(
        name=name,
        code=finished.code,
        seconds=finished.seconds,
        log=clip(output, LOG_BYTES),
        excerpt=readers.excerpt(output, _EXCERPT_BYTES, seen_at=seen_at) if failed or not tests else "",
        findings=readers.with_sources(findings, lambda path: clean(place.text(path))),
        timed_out=finished.timed_out,
        could_not_start=finished.could_not_start,
        tests=results,
        attachments=tuple(attachments_of(results, place)),
        broken_report=clean(plain(broken)),
    )


def _through_a_file(script: str, file: Path) -> str:
    """A Node program that exits at once loses what a pipe has not taken yet, and its errors would differ by chance."""
    name = shlex.quote(str(file))
    return f"(\n{script}\n) > {name} 2>&1; code=$?; cat {name}; exit $code"


def _written(path: Path) -> Path | None:
    return path if path.is_file() and not path.is_symlink() and path.stat().st_size else None


def _with_report_path(command: str, report: Path) -> str:
    """People write `{report}` bare or between quotes. Only a path with unusual characters makes that matter."""
    return re.sub(rf"""(["']?){re.escape(REPORT)}\1""", lambda found: _quoted(report, found[1]), command)


def _quoted(path: Path, quote: str) -> str:
    return f"{quote}{path}{quote}" if quote and shlex.quote(str(path)) == str(path) else shlex.quote(str(path))


def _reports(check: Check, report: Path, base: Path) -> list[Path]:
    """Plain files only: through a link, a check could have us read out what it cannot see itself."""
    places = [report, *(base.glob(check.report) if check.report else ())]
    files = [file for place in places for file in (place.rglob("*.xml") if place.is_dir() else [place])]
    inside = (report.parent.resolve(), base.resolve())
    return sorted(f for f in files if f.is_file() and any(f.resolve().is_relative_to(folder) for folder in inside))
