"""A campaign of improvement, worded once for every format. These take the view that `--json` prints."""

from collections.abc import Iterator
from dataclasses import dataclass

from trueloop.core.results import Usage
from trueloop.core.text import counted, listed
from trueloop.evals.reports.figures import Rows, View, latency, share, span, verdict_of
from trueloop.runtime.render.wording import cost, duration, moment

_REGISTRY_ROWS = 30


@dataclass(frozen=True)
class Section:
    title: str
    headings: list[str]
    rows: Rows


def figures(view: View) -> Iterator[tuple[str, str]]:
    """Only the test split's figure is a claim. Scores from the search flatter, since they chose the candidate."""
    if (test := view["test"]) and view["changes"]:
        yield "test split", f"{share(test['before'])} → {share(test['after'])}, {verdict_of(test)}"
        yield "difference", f"{test['difference']:+.3f} (95%: {span(test['interval'], '+')})"
    else:
        yield "test split", f"{share(test['before'])}, unchanged" if test else "not run"
    if test:
        yield "test cases", f"{test['cases']}, used {counted(test['uses'], 'time')}"
    accepted = sum(each["verdict"] == "accepted" for each in view["proposals"])
    yield "proposals", f"{accepted} of {len(view['proposals'])} accepted"
    yield "case runs", f"{view['case_runs']:,} in {duration(view['seconds'])}"
    if (usage := Usage(**view["usage"])).usd or usage.input_tokens:
        yield "cost", cost(usage)


def warnings(view: View) -> list[str]:
    return [*view["doubts"], *view["dead_ends"]]


def next_steps(view: View) -> list[str]:
    name = view["id"]
    branch = f" It is on the branch `{view['branch']}`." if view["branch"] else ""
    if view["outcome"] == "agent_failed" and view["state"] == "not_improved":
        return [f"`trueloop improve {view['suite']} --resume`, with a proposer that works, goes on from here."]
    if view["state"] == "improved" and view["obstacles"]:
        return [f"Do not ship it: {view['obstacles'][0]}. Only `trueloop promote {name} --force` takes it in.{branch}"]
    return {
        "improved": [f"`trueloop promote {name}` brings the best candidate into your files.{branch}"],
        "promoted": [f"`trueloop rollback {name}` takes it back."],
        "interrupted": [f"`trueloop improve {view['suite']} --resume`, with a proposer, goes on from here."],
    }.get(view["state"], [])


def sections(view: View) -> Iterator[Section]:
    return (section for section in _sections(view) if section.rows)


def outcome(candidate: View) -> str:
    if candidate["reason"]:
        return f"{candidate['reason']}: {candidate['message']}"
    fixed, broken = len(candidate["fixed"]), len(candidate["broken"])
    return f"{share(candidate['score'])}; {fixed} better, {broken} worse"


def details(candidate: View) -> Iterator[tuple[str, str]]:
    said = ((key, candidate[key]) for key in ("layer", "expected", "risk", "validation"))
    ablation, parent, other = candidate["ablation"], candidate["parent"], candidate["other"]
    arms = {
        "neither": "neither",
        f"{parent} alone": "parent_alone",
        f"{other} alone": "other_alone",
        "both": "together",
    }
    pairs = [
        ("verdict", outcome(candidate)),
        ("cases concerned", listed(candidate["cases"], 40)),
        ("ablation", ablation and ", ".join(f"{label} {share(ablation[key])}" for label, key in arms.items())),
        ("parent", parent),
        *said,
        ("by family", listed([f"{name} {move:+.3f}" for name, move in candidate["family_deltas"].items()], 40)),
        ("better", _moves(candidate, "fixed")),
        ("worse", _moves(candidate, "broken")),
        ("case runs", str(candidate["case_runs"])),
    ]
    return ((label, text) for label, text in pairs if text)


def candidates(view: View) -> list[View]:
    """A pruning that was refused only says that a change is still needed, and is left out."""
    pruned = (each for each in view["prunings"] if not each["reason"])
    return sorted((*view["proposals"], *view["merges"], *pruned), key=lambda each: each["round"])


def _moves(candidate: View, key: str) -> str:
    moves = [(case, candidate["deltas"][case]) for case in candidate[key]]
    return listed([case if abs(move) == 1 else f"{case} ({move:+.2f})" for case, move in moves], 40)


def _sections(view: View) -> Iterator[Section]:
    guards = list(view["versions"][0]["guards"]) if view["versions"] else []
    yield Section(
        "Versions, scored on the cases of the search",
        ["version", "score", *guards, "layer", "change"],
        [
            [v["name"], share(v["score"]), *(f"{v['guards'][g]:.4g}" for g in guards), v["layer"] or "", v["title"]]
            for v in view["versions"]
        ],
    )
    families = view["test"]["families"] if view["test"] and view["changes"] else {}
    yield Section(
        "The test split by family", ["family", *_SHIFT], [_shift(k or "(none)", v) for k, v in families.items()]
    )
    further = [
        _shift(f"test, {each['setting']}" if each["setting"] else each["split"], each) for each in view["finals"]
    ]
    yield Section("Further checks", ["cases", *_SHIFT], further)
    yield Section(
        "Pareto set",
        ["candidate", "score", "cost of a case", "latency", "ahead of the best in"],
        [
            [v["name"], share(v["score"]), f"${v['usd']:.4f}" if v["usd"] else "", latency(v["seconds"]), _leads(v)]
            for v in (view["pareto"] if len(view["pareto"]) > 1 else ())
        ],
    )
    yield Section(
        "Problems that remain",
        ["points", "cases", "layer", "cause"],
        [
            [f"{100 * g['gain']:.1f}", str(len(g["cases"])), g["layer"], f"{g['cause']}. {g['behaviour']}"]
            for g in view["remaining"]
        ],
    )
    yield Section(
        "On the record",
        ["when", "what", "by", "commit"],
        [[moment(m["at"]), m["action"].replace("_", " "), m["by"], (m["commit"] or "")[:12]] for m in view["moves"]],
    )


def registry(view: View) -> Section:
    rows = [
        [each["campaign"], each["name"], each["reason"] or "accepted", each["pattern"], each["message"]]
        for each in view["registry"][-_REGISTRY_ROWS:]
    ]
    return Section("Proposals of earlier campaigns", ["campaign", "proposal", "verdict", "pattern", "why"], rows)


_SHIFT = ("before", "after", "95% of the difference", "verdict")


def _shift(name: str, shift: View) -> list[str]:
    return [name, share(shift["before"]), share(shift["after"]), span(shift["interval"], "+"), verdict_of(shift)]


def _leads(version: View) -> str:
    return listed(version["leads"]) or "(the best)"
