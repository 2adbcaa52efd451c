"""The figures of runs and comparisons, worded once for every format. They take the views that `--json` prints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from trueloop.core.results import Usage
from trueloop.core.text import listed
from trueloop.runtime.render.wording import cost, duration

View = Mapping[str, Any]
Rows = list[list[str]]


def share(value: float) -> str:
    """Never rounded to all or nothing when it is neither."""
    return f"{min(max(value, 0.001), 0.999) if 0 < value < 1 else value:.3f}"


def span(interval: Sequence[float], sign: str = "") -> str:
    return f"{interval[0]:{sign}.3f} to {interval[1]:{sign}.3f}"


def _within(value: float, interval: Sequence[float]) -> str:
    return f"{share(value)} (95%: {span(interval)})"


def latency(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms" if seconds < 1 else duration(seconds)


def _mostly_errors(run: View) -> str:
    errors, trials = run["counts"].get("error", 0), sum(run["counts"].values())
    return f"{errors:,} of {trials:,} trials erred" if 2 * errors > trials else ""


def title(run: View) -> str:
    return " · ".join(filter(None, (_mostly_errors(run), run["name"], run["label"])))


def run_figures(run: View) -> Iterator[tuple[str, str]]:
    if errors := _mostly_errors(run):
        yield "errors", f"{errors}, so the score says little about the answers"
        yield "score", f"{share(run['score'])} with each error as 0, to pass {run['min_score']:g}"
    else:
        yield "score", f"{_within(run['score'], run['interval'])}, to pass {run['min_score']:g}"
    counts = ", ".join(f"{count:,} {status}" for status, count in run["counts"].items() if count) or "none yet"
    yield "trials" if run["repeats"] else "cases", counts
    if repeats := run["repeats"]:
        within = repeats["intervals"]
        yield "stability", f"{_within(repeats['stability'], within['stability'])}, variance {repeats['variance']:.3f}"
        yield "worst trials", _within(repeats["minimum"], within["minimum"])
        for sign, key in (("@", "pass_at"), ("^", "pass_all")):
            *fewer, (most, last) = repeats[key].items()
            parts = [
                *(f"{k}: {share(value)}" for k, value in fewer),
                f"{most}: {_within(last, within[f'pass{sign}{most}'])}",
            ]
            yield f"pass{sign}k", ", ".join(parts)
        if repeats["unstable"]:
            yield "unstable", listed(repeats["unstable"], 8)
    if len(run["scorers"]) > 1:
        within = run["scorer_intervals"]
        yield (
            "scorers",
            listed([f"{name} {_within(value, within[name])}" for name, value in run["scorers"].items()], 12),
        )
    if metrics := run["metrics"]:
        yield "metrics (mean)", listed([f"{name} {each['mean']:.3g}" for name, each in metrics.items()], 12)
    if times := run["latency"]:
        yield "latency", f"median {latency(times['p50'])}, 95% within {latency(times['p95'])}"
    if (usage := Usage(**run["usage"])) != Usage():
        judging = Usage(**run["judging"])
        yield "cost", cost(usage) + (f" (judging: {cost(judging)})" if judging != Usage() else "")
    yield "suite version", run["version"] + (f", frozen as {run['frozen']['number']}" if run["frozen"] else "")


def breakdowns(run: View) -> Iterator[tuple[list[str], Rows]]:
    """The headings and rows of the scores by family and by split, weakest first."""
    for noun, key in (("family", "families"), ("split", "splits")):
        parts = sorted(run[key].items(), key=lambda item: item[1]["score"])
        rows = [
            [name or "(none)", share(each["score"]), span(each["interval"]), f"{each['cases']:,}"]
            for name, each in parts
        ]
        if rows:
            yield [noun, "score", "95%", "cases"], rows


def given(case: View) -> list[tuple[str, Any]]:
    """A column such as `question` is the input and a variable as well, and is shown once."""
    others = {name: value for name, value in (case.get("vars") or {}).items() if value != case.get("input")}
    shown = {**case, "vars": others or None}
    return [(key, shown[key]) for key in ("family", "input", "vars", "expected") if shown.get(key) not in (None, "")]


def why(case: View) -> str:
    return f"{case['evidence'][0]['source']}: {case['evidence'][0]['message']}" if case["evidence"] else ""


def verdict_of(shift: View) -> str:
    """Where few cases moved, the interval can leave out 0 while the exact test, which decides, cannot."""
    if shift["verdict"] != "undecided":
        return str(shift["verdict"])
    if abs(shift["difference"]) < 1e-9:
        return "same score"
    return "undecided: too few cases" if shift["cases_needed"] else "undecided"


def comparison_title(view: View) -> str:
    ends = (view["runs"][0], view["runs"][-1])
    return " → ".join(f"{run['id']} ({run['label']})" if run["label"] else run["id"] for run in ends)


def comparison_figures(view: View) -> Iterator[tuple[str, str]]:
    if not view["cases"]:
        yield "score", "no cases to compare"
        return
    if erring := [end for end in ("before", "after") if view["error_rate"][end] > 0.5]:
        yield "errors", f"most trials erred {' and '.join(erring)}, so the scores say little about the answers"
    yield "score", f"{share(view['before'])} → {share(view['after'])} on {view['cases']:,} cases"
    yield "difference", f"{view['difference']:+.3f} (95%: {span(view['interval'], '+')}), p = {view['p']:.2g}"
    if view["cases_needed"]:
        yield "evidence", f"not enough; a difference of this size takes about {view['cases_needed']:,} cases to show"
    for key in ("fixed", "broken"):
        yield key, f"{len(view[key]):,}: {listed(view[key], 8)}" if view[key] else "0"
    styles = {"error_rate": share, "latency": latency, "cost": "${:.4f}".format, "tokens": "{:,.0f}".format}
    for key, style in styles.items():
        ends = (view[key]["before"], view[key]["after"])
        if ends != (None, None):
            label = key.replace("_", " ") + ("" if key == "error_rate" else " a trial")
            yield label, " → ".join("not reported" if end is None else style(end) for end in ends)


def comparison_tables(view: View, *, brief: bool = False) -> Iterator[tuple[list[str], Rows]]:
    families = sorted(view["families"].items(), key=lambda item: item[1]["difference"])
    if families:
        rows = [
            [
                name or "(none)",
                share(each["before"]),
                share(each["after"]),
                f"{each['difference']:+.3f}",
                f"{each['cases']:,}",
                verdict_of(each),
            ]
            for name, each in families
        ]
        yield ["family", "before", "after", "difference", "cases", "verdict"], rows
    if len(view["runs"]) > 2:
        headings = ["run", "label", "suite", "score", "95%", "errors", "median", "cost", "against the one above"]
        kept = [n for n, name in enumerate(headings) if not (brief and name in ("suite", "errors", "median", "cost"))]
        yield [headings[n] for n in kept], [[row[n] for n in kept] for row in map(_version_row, view["runs"])]


def _version_row(run: View) -> list[str]:
    change = run["change"]
    return [
        run["id"],
        run["label"] or (run["commit"] or "")[:8],
        run["version"][:6],
        share(run["score"]),
        span(run["interval"]),
        share(run["error_rate"]),
        latency(run["latency"].get("p50", 0)),
        cost(Usage(**run["usage"])),
        f"{change['verdict']}: {len(change['fixed'])} fixed, {len(change['broken'])} broken" if change else "",
    ]


def step_heading(step: View) -> str:
    took = latency(step["seconds"]) if "seconds" in step else ""
    return " ".join(filter(None, (f"{step['number']}.", step["kind"], step.get("name"), took and f"({took})")))
