"""Causes that show in a trial's tool calls, by themselves or beside those of trials that passed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from trueloop.core.text import listed
from trueloop.core.values import structured
from trueloop.evals.trace import Step
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation, excerpt, general

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LOOKS = {"get", "read", "find", "fetch", "look", "lookup", "show", "describe", "retrieve", "search", "grep", "glob"}
_LOOKS |= {"think", "calculate", "calculator"}
_LOOKS_IF_FIRST = {"list", "view", "check", "query", "ls", "cat"}
"""Elsewhere in a name these are what is acted on, as in `rename_list`."""
_ACTS = {"delete", "remove", "create", "update", "add", "set", "clear", "cancel", "replace", "write", "save", "mark"}
_ACTS_IN_CHINESE = re.compile("删|改|建|加|取消|清|写")
_HANDS_OVER = re.compile(r"transfer_?to|hand_?(?:off|over)|escalate|转人工", re.IGNORECASE)
_WANTED = re.compile(r"no call of (\S+?)( with .*?)?( in its turn)?; called")
_USUAL, _RARE, _PEERS = 0.7, 0.1, 2


def only_looks(tool: str) -> bool:
    """Whether, by the usual naming, a tool only looks or reckons. Calling one more of these fails no case."""
    name = re.split(r"__|[./:]", tool)[-1]
    if name.startswith(("查", "搜", "获取", "读")):
        return not _ACTS_IN_CHINESE.search(name)
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[0] in _ACTS or words[:2] in (["check", "in"], ["check", "out"], ["check", "off"]):
        return False
    if _ACTS.intersection(words) and (words[0] not in _LOOKS or "and" in words or "or" in words):
        return False
    return words[0] in _LOOKS_IF_FIRST or not _LOOKS.isdisjoint(words)


class Passing:
    """The trials that passed, for contrast."""

    def __init__(self, samples: Iterable[CaseTrial]) -> None:
        self.by_case: defaultdict[str, list[CaseTrial]] = defaultdict(list)
        self.in_family: Counter[str] = Counter()
        self.calling: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for sample in samples:
            self.by_case[sample.result.case].append(sample)
            self.in_family[sample.result.family] += 1
            self.calling[sample.result.family].update({call.name for call in _worked(sample)})


def of_calls(sample: CaseTrial, passing: Passing) -> Explanation | None:
    """What the tool calls explain, if anything. The strongest evidence is tried first."""
    return (
        _refused(sample, at_least=2)
        or _against_scorer(sample)
        or _against_twin(sample, passing)
        or _refused(sample, at_least=1)
        or _against_family(sample, passing)
    )


def _refused(sample: CaseTrial, at_least: int) -> Explanation | None:
    refused = [call for call in sample.calls if call.error]
    name, times = next(iter(Counter(call.name for call in refused).most_common(1)), ("", 0))
    if times < at_least:
        return None
    calls = [call for call in refused if call.name == name]
    steps, note = tuple(call.number for call in calls), excerpt(calls[0].error, 160)
    if times > 1:
        mechanism = "After a refusal it guesses again, in place of checking what the tool needs or stopping"
        return Explanation(
            Cause(f"{name} refused it", f"It keeps calling {name} after errors", mechanism, "skill"), steps, note
        )
    mechanism = "The tool's conditions are not checked before the call, and the way on after an error is not laid down"
    behaviour = f"It calls {name} and gets: {general(calls[0].error)}"
    return Explanation(Cause(f"{name} refused it", behaviour, mechanism, "skill"), steps, note)


def _against_scorer(sample: CaseTrial) -> Explanation | None:
    wanted = _WANTED.match(sample.result.message)
    if not wanted:
        return None
    name, made = wanted[1], [call for call in sample.calls if call.name == wanted[1]]
    if not made:
        return _omitted(sample, name, "the scorer expects it")
    if wanted[2]:
        return _misused(made[-1], f"expected{wanted[2]}")
    mechanism = "The order of the procedure is not laid down"
    cause = Cause("Actions came in the wrong order", f"It calls {name} out of turn", mechanism, "orchestration")
    return Explanation(cause, (made[0].number,))


def _against_twin(sample: CaseTrial, passing: Passing) -> Explanation | None:
    """The difference from another trial of the same case that passed, which is likely to be the cause."""
    ours = _actions(sample)
    twins = passing.by_case.get(sample.result.case, [])
    if not twins:
        return None
    twin = min(twins, key=lambda twin: len(_lacking(ours, _actions(twin))) + len(_lacking(_actions(twin), ours)))
    only_ours, only_theirs = _lacking(ours, _actions(twin)), _lacking(_actions(twin), ours)
    source = f"trial {twin.result.trial} of this case passed"
    surplus = Counter(call.name for call in only_ours) - Counter(call.name for call in only_theirs)
    shortage = Counter(call.name for call in only_theirs) - Counter(call.name for call in only_ours)
    # Where work was left undone, handing over is only how it gave up.
    if surplus and not (shortage and all(map(_HANDS_OVER.search, surplus))):
        return _uncalled_for(next(call for call in only_ours if call.name in surplus), f"{source} without it")
    if shortage:
        return _omitted(sample, next(iter(shortage)), f"{source} with it")
    if only_ours:
        call = only_ours[0]
        other = next(each for each in only_theirs if each.name == call.name)
        return _misused(call, f"{source} with another {_differing(call, other)}")
    unread = [call.name for call in _worked(twin) if call.name not in {each.name for each in _worked(sample)}]
    return _omitted(sample, unread[0], f"{source} with it") if unread else None


def _against_family(sample: CaseTrial, passing: Passing) -> Explanation | None:
    family = sample.result.family
    peers, calling = passing.in_family[family], passing.calling[family]
    if peers < _PEERS:
        return None
    among = f"of {peers} passing trials{f' in {family}' if family else ''} call it"
    made = {call.name for call in _worked(sample)}
    usual = [name for name, times in calling.most_common() if times >= _USUAL * peers]
    lacking = [name for name in usual if name not in made]
    if undone := [name for name in lacking if not only_looks(name)]:
        return _omitted(sample, undone[0], f"{calling[undone[0]]} {among}")
    if odd := [call for call in _actions(sample) if calling[call.name] <= _RARE * peers]:
        return _uncalled_for(odd[0], f"{calling[odd[0].name]} {among}")
    # With a scorer's word that the answer was wrong, that is the better lead.
    done = [call for call in _actions(sample) if call.name in usual]
    if done and not sample.result.evidence:
        return _misused(done[-1], f"a guess: {calling[done[-1].name]} {among} too, so only its details can differ")
    return _omitted(sample, lacking[0], f"{calling[lacking[0]]} {among}") if lacking else None


def _omitted(sample: CaseTrial, name: str, note: str) -> Explanation:
    last = tuple(step.number for step in sample.calls[-1:] or [s for s in sample.steps if s.kind != "log"][-1:])
    if not sample.calls:
        mechanism = "It is not told to find things out for itself, so it answers or gives up from what it was given"
        cause = Cause("Nothing was looked up or done", "It ends without calling any tool", mechanism, "context")
        return Explanation(cause, last, f"it needed {name}: {note}")
    if only_looks(name):
        mechanism = "Nothing makes it check the facts before it acts or answers"
        return Explanation(
            Cause("It went on without a fact", f"It does not call {name}", mechanism, "context"), last, note
        )
    mechanism = "Nothing checks, before it ends or hands over, that every part of the request was carried out"
    cause = Cause("A needed action was left out", f"It ends without calling {name}", mechanism, "verification")
    return Explanation(cause, last, note)


def _uncalled_for(call: Step, note: str) -> Explanation:
    mechanism = "The conditions for this action are left to the model's judgement, and nothing enforces them"
    cause = Cause(
        "An action was taken that should not be", f"It calls {call.name} when it should not", mechanism, "governance"
    )
    return Explanation(cause, (call.number,), note)


def _misused(call: Step, note: str) -> Explanation:
    mechanism = "How to work out this tool's arguments is not laid down, and they are not checked"
    cause = Cause("An action had wrong details", f"It calls {call.name} with wrong arguments", mechanism, "skill")
    return Explanation(cause, (call.number,), note)


def _worked(sample: CaseTrial) -> list[Step]:
    return [call for call in sample.calls if not call.error]


def _actions(sample: CaseTrial) -> list[Step]:
    return [call for call in _worked(sample) if not only_looks(call.name)]


def _lacking(calls: Sequence[Step], others: Sequence[Step]) -> list[Step]:
    """Those of `calls` that have no equal among `others`."""
    left = [(other.name, structured(other.input)) for other in others]
    lacking = []
    for call in calls:
        key = call.name, structured(call.input)
        if key in left:
            left.remove(key)
        else:
            lacking.append(call)
    return lacking


def _differing(one: Step, other: Step) -> str:
    ours, theirs = structured(one.input), structured(other.input)
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return "input"
    return listed([key for key in ours | theirs if ours.get(key) != theirs.get(key)])
