"""Why the checks may fare worse in a clean copy than they do in the user's checkout."""

import re
from collections.abc import Iterable, Iterator

from trueloop import ecosystems
from trueloop.contracts.gate.bench import Bench, Outcome
from trueloop.core.patterns import below
from trueloop.core.text import listed

_LACKS = re.compile(
    r"(?i)no module named|cannot import name|cannot find (?:module|package)|no such file|not found|missing packages"
)
_COMPILED = (".so", ".pyd", ".node")


def absent_files(bench: Bench, outcome: Outcome) -> Iterator[str]:
    """Ignored files that the checks seem to need. Tests of a compiled module often just skip without it."""
    terms, lacks = bench.terms, _lacks(outcome)
    ignored = bench.work_copies.checkout.ignored
    absent = below(bench.contract.root, (p for p in ignored if not any(name.startswith(p) for name in terms.included)))
    compiled = [path for path in absent if path.endswith(_COMPILED)]
    if compiled and not bench.contract.setup:
        yield f"git ignores {listed(compiled)}, so the checks run without that compiled code; build it in `setup`"
    if named := [path for path in absent if not path.endswith(_COMPILED) and _is_named(path, lacks)]:
        yield f"git ignores {listed(named)}, which the checks miss; make it in `setup`, or list it under `include`"
    yield from unseen_paths(outcome)


def unseen_paths(outcome: Outcome) -> Iterator[str]:
    if outcome.unseen:
        yield f"the sandbox keeps {listed(outcome.unseen)} from the checks; list what they need under `sandbox.read`"


def stale_packages(bench: Bench, outcome: Outcome, changed: Iterable[str]) -> Iterator[str]:
    if not bench.contract.setup and _lacks(outcome) and (manifests := list(filter(ecosystems.is_manifest, changed))):
        yield f"{listed(manifests)} changed, and the checks use the packages in your checkout; install any new one"


def _lacks(outcome: Outcome) -> str:
    """The lines in which failures say that something is not there."""
    texts = {test.message for run in outcome.checks for test in run.tests if test.red}
    texts.update(run.excerpt for run in outcome.checks if not run.succeeded)
    return "\n".join(line[:500] for text in texts for line in text.splitlines() if _LACKS.search(line))


def _is_named(path: str, text: str) -> bool:
    name = path.rstrip("/").rpartition("/")[2].removesuffix(".py")
    return name in text and bool(re.search(rf"""['"./]{re.escape(name)}['"./]""", text))
