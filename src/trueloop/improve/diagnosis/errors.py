"""Causes of trials that gave no answer, or whose answer could not be judged."""

import re
from collections import Counter
from pathlib import PurePath

from trueloop.core.results import Status
from trueloop.core.values import as_text
from trueloop.evals.trace import Step
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation, general

_FRAME = re.compile(r'File "([^"]+)", line \d+, in (\S+)')
_LIBRARY = re.compile(r"site-packages|/lib/python|^<")
_REPEATS = 3
_MANY_STEPS = 5
_TIMEOUT = "It ran out of time"
_NO_STEPS = {
    "python": "Unknown: record steps with the `trial` argument or with spans, to see where the time goes",
    "command": "Unknown: print progress to stderr or send spans, to see where the time goes",
    "model": "The model is slow or its answer is long, and the suite's timeout does not allow for that",
}


def of_error(sample: CaseTrial, target: str) -> Explanation | None:
    result, kind = sample.result, sample.trace.failure
    if result.status is not Status.ERROR:
        return None
    if not kind:
        behaviour = f"{result.evidence[0].source if result.evidence else 'A scorer'}: {general(result.message)}"
        mechanism = "The fault may be the suite's: these cases say nothing of the system until the scorer works"
        return Explanation(Cause("The output could not be judged", behaviour, mechanism, "verification"))
    if kind == "timeout":
        return _timeout(sample, target)
    last = tuple(step.number for step in sample.steps[-1:])
    if kind == "unreachable":
        mechanism = "Something that it depends on is down, and nothing retries or falls back"
        return Explanation(Cause("It could not be reached", general(result.message), mechanism, "orchestration"), last)
    if kind in ("bad_output", "too_large"):
        mechanism = "Nothing holds the output to a form before it is returned"
        return Explanation(Cause("Its output could not be used", general(result.message), mechanism, "protocol"), last)
    frames = [frame for frame in _FRAME.findall(result.detail) if not _LIBRARY.search(frame[0])]
    place = f" in {frames[-1][1]} ({PurePath(frames[-1][0]).name})" if frames else ""
    mechanism = "The code assumes something of its input, or of a tool's answer, that does not always hold"
    cause = Cause("It ended in an error", general(result.message) + place, mechanism, "protocol")
    return Explanation(cause, last, result.message)


def _timeout(sample: CaseTrial, target: str) -> Explanation:
    steps = [step for step in sample.steps if step.kind not in ("log", "reasoning")] or _printed(sample)
    if not steps:
        mechanism = _NO_STEPS.get(target, "Unknown: record its steps with spans, to see where the time goes")
        return Explanation(Cause(_TIMEOUT, "It recorded no step", mechanism, "orchestration"))
    slowest = max(steps, key=lambda step: step.seconds or 0)
    if (slowest.seconds or 0) > sample.result.seconds / 2:
        return _waiting("for", slowest)
    (name, given), times = Counter((step.name, as_text(step.input)) for step in steps).most_common(1)[0]
    if times >= _REPEATS and 2 * times > len(steps):
        same = {step.number: None for step in steps if (step.name, as_text(step.input)) == (name, given)}
        mechanism = "It does not take account of what it has already tried"
        cause = Cause(_TIMEOUT, f"It repeats itself: {general(name)}", mechanism, "memory")
        return Explanation(cause, tuple(same), f"{times} times, with the same input")
    if len(steps) >= _MANY_STEPS:
        mechanism = "No budget of steps or rule for stopping makes it settle on an answer"
        cause = Cause(_TIMEOUT, "It keeps exploring, in many quick steps", mechanism, "orchestration")
        return Explanation(cause, tuple(sorted({step.number for step in steps[-3:]})), f"{len(steps)} steps")
    return _waiting("at or after", steps[-1])  # A step that never ended has no time of its own.


def _waiting(where: str, step: Step) -> Explanation:
    mechanism = "One slow operation has no time limit, cache or smaller alternative"
    return Explanation(
        Cause(_TIMEOUT, f"It waits {where} {general(step.name) or step.kind}", mechanism, "skill"), (step.number,)
    )


def _printed(sample: CaseTrial) -> list[Step]:
    """For a system that records no steps, each line that it printed stands in for one."""
    logs = (step for step in sample.steps if step.kind == "log")
    return [Step(log.number, "log", line) for log in logs for line in as_text(log.output).splitlines() if line.strip()]
