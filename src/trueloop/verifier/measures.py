"""Findings against labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from trueloop.verifier.finding import Finding
from trueloop.verifier.samples import Label


class Compared(NamedTuple):
    labels: Sequence[Label]
    findings: Sequence[Finding]
    family: str = ""
    unverified: bool = False


def matches(finding: Finding, label: Label) -> bool:
    """A label with no place says only that the page has a fault, so any finding meets it."""
    return label.start is None or finding.overlaps(label.start, label.end)


def is_true(finding: Finding, labels: Iterable[Label]) -> bool:
    return any(matches(finding, label) for label in labels)


def counts(labels: Sequence[Label], findings: Sequence[Finding], *, unverified: bool = False) -> dict[str, int]:
    """Of one sample. `tp` and `fn` count labels, found and missed; `fp` counts findings that meet no label."""
    found = sum(any(matches(finding, label) for finding in findings) for label in labels)
    marked, flagged = _characters(labels), _characters(findings)
    if any(label.start is None for label in labels):
        flagged = set()
    return {
        "tp": found,
        "fp": sum(not is_true(finding, labels) for finding in findings),
        "fn": len(labels) - found,
        "risky": bool(labels),
        "caught": bool(labels and findings),
        "hit": found > 0,
        "all_found": bool(labels) and found == len(labels),
        "clean": not labels,
        "passed": not (labels or findings or unverified),
        "marked_characters": len(marked),
        "flagged_characters": len(flagged),
        "true_characters": len(flagged & marked),
    }


def _characters(spans: Iterable[Label | Finding]) -> set[int]:
    return {at for span in spans for at in range(span.start or 0, span.end or 0)}


def figures(samples: Iterable[Compared]) -> dict[str, Any]:
    """A share of nothing is None."""
    total: Counter[str] = Counter()
    for sample in samples:
        total.update(counts(sample.labels, sample.findings, unverified=sample.unverified))
    tp, fp, fn = total["tp"], total["fp"], total["fn"]
    recall, pass_rate = _share(total["caught"], total["risky"]), _share(total["passed"], total["clean"])
    return {
        **{name: int(total[name]) for name in ("risky", "clean", "tp", "fp", "fn")},
        "recall": recall,
        "all_findings_recall": _share(total["all_found"], total["risky"]),
        "pass_rate": pass_rate,
        "balanced_accuracy": None if recall is None or pass_rate is None else (recall + pass_rate) / 2,
        "precision": _share(tp, tp + fp),
        "finding_recall": _share(tp, tp + fn),
        "f1": _share(2 * tp, 2 * tp + fp + fn),
        "span_precision": _share(
            total["true_characters"], total["flagged_characters"] * bool(total["marked_characters"])
        ),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def breakdown(samples: Sequence[Compared]) -> dict[str, Any]:
    """A rule's or a dimension's figures are those that its findings would have alone."""

    def alone(keys: Callable[[Finding], Iterable[str]]) -> dict[str, Any]:
        names = sorted({key for sample in samples for finding in sample.findings for key in keys(finding)})
        return {
            name: figures(s._replace(findings=[f for f in s.findings if name in keys(f)]) for s in samples)
            for name in names
        }

    families = defaultdict(list)
    for sample in samples:
        families[sample.family].append(sample)
    return {
        **figures(samples),
        "families": {name: figures(families[name]) for name in sorted(families) if name},
        "rules": alone(lambda finding: finding.by),
        "dimensions": alone(lambda finding: [finding.dimension]),
    }
