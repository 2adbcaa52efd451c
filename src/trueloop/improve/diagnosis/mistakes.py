"""Causes that a scorer spells out. One trial may have several, as a page has a miss and two false alarms."""

import re
from collections import Counter
from collections.abc import Iterable

from trueloop.evals.scorers.classes import OTHER, TAKEN_FOR
from trueloop.evals.spec.scorers import KINDS
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation, excerpt, general

_BUILT_IN = frozenset(KINDS) - {"python", "command", "content"}
_CLAUSE = re.compile(r"""(?:"[^"]*"|(?<!\w)'[^']*'|“[^”]*”|[^;；\n])+""")
_VALUES = re.compile(r"[\[(]?…(?:[\s,，、]*(?:and )?…)*[\])]?")
_QUOTE = re.compile("“(.*?)”")
_USUAL = 3


class Mistakes:
    def __init__(self, bad: Iterable[CaseTrial]) -> None:
        """A wording or a quote is a cause of its own only where it recurs among the `bad` trials."""
        pairs = {(sample.result.case, mark) for sample in bad for mark in _marks(sample)}
        self._cases = Counter(mark for _, mark in pairs)

    def of(self, sample: CaseTrial) -> list[Explanation]:
        return self._of_findings(sample) or _of_classes(sample) or self._of_own_scorer(sample)

    def _of_findings(self, sample: CaseTrial) -> list[Explanation]:
        found = []
        for is_miss, kind, line in _findings(sample):
            quote = _quote_in(line)
            about = f": {kind}" if kind else f" on “{quote}”" if not is_miss and self._cases[quote] >= _USUAL else ""
            if is_miss:
                mechanism = "No check covers this kind of fault, or the one that does is too narrow"
                cause = Cause("A labelled fault was not found", f"It misses faults{about}", mechanism, "verification")
            else:
                mechanism = "A check is too broad, or does not know another way to say the same"
                cause = Cause("Sound text was flagged", f"It raises false alarms{about}", mechanism, "verification")
            found.append(Explanation(cause, note=line))
        return found

    def _of_own_scorer(self, sample: CaseTrial) -> list[Explanation]:
        mechanism = "The trace shows no fault, so it may lack the knowledge or the rule for such cases"
        found = []
        for clause in _clauses(sample):
            wording = _wording(clause)
            if self._cases[wording] < 2 and " " in wording:
                wording = f"{wording.split()[0]} …"
            final = f"The answer failed {sample.result.evidence[0].source}"
            found.append(Explanation(Cause(final, f"The scorer says: {wording}", mechanism, "skill"), note=clause))
        return found


def _marks(sample: CaseTrial) -> list[str]:
    alarms = (_quote_in(line) for is_miss, _, line in _findings(sample) if not is_miss)
    return [*alarms, *map(_wording, _clauses(sample))]


def _findings(sample: CaseTrial) -> list[tuple[bool, str, str]]:
    if "marked_characters" not in sample.trace.metrics:
        return []
    from trueloop.evals.scorers.findings import mistakes_in

    return [mistake for evidence in sample.result.evidence for mistake in mistakes_in(evidence.detail)]


def _quote_in(line: str) -> str:
    found = _QUOTE.search(line)
    return excerpt(found[1].casefold(), 60) if found else ""


def _of_classes(sample: CaseTrial) -> list[Explanation]:
    cells = (name.partition(TAKEN_FOR) for name in sample.trace.metrics if TAKEN_FOR in name)
    found = []
    for expected, _, answer in cells:
        if answer == OTHER:
            mechanism = "Nothing holds the answer to the list of classes"
            cause = Cause("The answer is no class", "It answers with no class", mechanism, "protocol")
        elif answer != expected:
            mechanism = "What tells these two classes apart is not laid down"
            cause = Cause("The class was wrong", f"It takes {expected} for {answer}", mechanism, "context")
        else:
            continue
        found.append(Explanation(cause, note=sample.result.message))
    return found


def _clauses(sample: CaseTrial) -> list[str]:
    """The things that a scorer of the user's own holds against the trial."""
    result = sample.result
    if not result.evidence or result.evidence[0].source.removeprefix("not ").split()[0] in _BUILT_IN:
        return []
    is_a_reason = not result.message.startswith(("scored ", "exit code"))
    return [clause.strip() for clause in _CLAUSE.findall(result.message) if is_a_reason and clause.strip()]


def _wording(clause: str) -> str:
    """Without its values, however many it lists."""
    return re.sub(r"(… (?:\w+ )*\w+?)s\b", r"\1", _VALUES.sub("…", general(clause)))
