"""How well findings agree with labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trueloop.verifier.finding import Finding
from trueloop.verifier.samples import Label


class Compared(NamedTuple):
    """The labels of one page, beside what was found on it."""

    labels: Sequence[Label]
    findings: Sequence[Finding]
    family: str = ""
    unverified: bool = False


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The verifier's figures on a set of labelled pages. A share is null if there is nothing to divide by."""

    risky: int
    """Pages that have a label."""
    clean: int
    """Pages that have none."""
    tp: int
    """Labels that a finding overlaps."""
    fp: int
    """Findings that overlap no label."""
    fn: int
    """Labels that no finding overlaps."""
    recall: float | None
    """The share of risky pages with any finding."""
    all_findings_recall: float | None
    """The share of risky pages on which every label was found."""
    pass_rate: float | None
    """The share of clean pages whose verdict is `clean`."""
    balanced_accuracy: float | None
    """The mean of `recall` and `pass_rate`."""
    precision: float | None
    """tp / (tp + fp)"""
    finding_recall: float | None
    """tp / (tp + fn)"""
    f1: float | None
    span_precision: float | None
    """The share of flagged characters that lie inside a label."""


def matches(finding: Finding, label: Label) -> bool:
    """A label with no place says only that the page has a fault, so any finding meets it."""
    return label.start is None or finding.overlaps(label.start, label.end)


def is_true(finding: Finding, labels: Iterable[Label]) -> bool:
    return any(matches(finding, label) for label in labels)


def is_found(label: Label, findings: Iterable[Finding]) -> bool:
    return any(matches(finding, label) for finding in findings)


def counts(labels: Sequence[Label], findings: Sequence[Finding], *, unverified: bool = False) -> dict[str, int]:
    """The metrics of one page. `tp` and `fn` count labels, found and missed; `fp` counts findings that meet none."""
    found = sum(is_found(label, findings) for label in labels)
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


def accuracy(pages: Iterable[Compared]) -> Accuracy:
    total: Counter[str] = Counter()
    for page in pages:
        total.update(counts(page.labels, page.findings, unverified=page.unverified))
    tp, fp, fn = total["tp"], total["fp"], total["fn"]
    recall, pass_rate = _share(total["caught"], total["risky"]), _share(total["passed"], total["clean"])
    flagged = total["flagged_characters"] if total["marked_characters"] else 0
    return Accuracy(
        risky=int(total["risky"]),
        clean=int(total["clean"]),
        tp=tp,
        fp=fp,
        fn=fn,
        recall=recall,
        all_findings_recall=_share(total["all_found"], total["risky"]),
        pass_rate=pass_rate,
        balanced_accuracy=None if recall is None or pass_rate is None else (recall + pass_rate) / 2,
        precision=_share(tp, tp + fp),
        finding_recall=_share(tp, tp + fn),
        f1=_share(2 * tp, 2 * tp + fp + fn),
        span_precision=_share(total["true_characters"], flagged),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def by_family(pages: Sequence[Compared]) -> dict[str, Accuracy]:
    families = defaultdict(list)
    for page in pages:
        families[page.family].append(page)
    return {name: accuracy(families[name]) for name in sorted(families) if name}


def by_finding(pages: Sequence[Compared], keys: Callable[[Finding], Iterable[str]]) -> dict[str, Accuracy]:
    """For each key, such as a rule's name, the accuracy that its findings would have alone."""

    def alone(name: str) -> Accuracy:
        return accuracy(
            page._replace(findings=[each for each in page.findings if name in keys(each)]) for page in pages
        )

    names = sorted({key for page in pages for finding in page.findings for key in keys(finding)})
    return {name: alone(name) for name in names}
