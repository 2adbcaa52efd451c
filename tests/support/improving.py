"""A small system whose true quality is known, and scripted proposers for it."""

import json
import shlex

from trueloop.core import stored
from trueloop.improve.campaign import CampaignRequest
from trueloop.improve.proposers import FunctionProposer
from trueloop.improve.reports.campaign import campaign_report
from trueloop.improve.usecases import campaigns

BOT = """\
from pathlib import Path

LINES = Path("prompt.md").read_text().splitlines()


def answer(text, trial):
    family, split, *_ = text.split()
    if "pay" in LINES:
        trial.usage(usd=0.01)
    if f"break {family} {split}" in LINES or ("clash" in LINES and {"fix b", "fix c"} <= set(LINES) and family in "ab"):
        return "no"
    return "yes" if family == "a" or f"fix {family}" in LINES or "fix all" in LINES else "no"
"""
SPLITS = {"train": 4, "validation": 3, "protected": 1, "test": 3}
CASES = [
    {
        "id": f"{family}-{split}-{n}",
        "input": f"{family} {split} {n} {split}-mark",
        "expected": "yes",
        "family": family,
        "split": split,
    }
    for family in "abcd"
    for split, count in SPLITS.items()
    for n in range(count)
]
FEW = [case for case in CASES if case["family"] in "ab" and case["id"].endswith("-0")]


def files(prompt="Answer well.\n", cases=CASES, suite=None, **block):
    """Family a passes. b, c and d fail until the prompt has a line that fixes them."""
    block = {"editable": {"context": ["prompt.md"], "protocol": ["bot.py"]}, **block}
    return {
        "bot.py": BOT,
        "prompt.md": prompt,
        "cases.jsonl": "".join(json.dumps(case) + "\n" for case in cases),
        "suite.yaml": {"cases": "cases.jsonl", "target": {"python": "bot:answer"}, "improve": block, **(suite or {})},
    }


def said(pattern, **fields):
    return {"pattern": pattern, "layer": "context", "expected": "more", "risk": "less", "validation": "run", **fields}


def adding(*lines, file="prompt.md", **fields):
    def step(task):
        with (task.folder / file).open("a") as opened:
            opened.writelines(f"{line}\n" for line in lines)
        return said(" and ".join(lines) or "nothing", **fields)

    return step


def in_turn(*steps):
    return FunctionProposer(lambda task: steps[task.round - 1](task) if task.round <= len(steps) else None)


def shell_adding(line):
    reply = shlex.quote(json.dumps({"proposal": said(line)}))
    return f'echo {shlex.quote(line)} >> prompt.md; echo {reply} > "$TRUELOOP_REPLY"'


def campaign(project, *proposers, suite="suite.yaml", resume=False, **options):
    """What `improve --json` would print. It runs in this process, which spares starting the command."""
    home = project.home
    entry = (campaigns.resume if resume else campaigns.start)(
        home, project.dir / suite, CampaignRequest(proposers, **options)
    )
    return stored.dump(campaign_report(home, entry))


def reasons(view):
    return [proposal["reason"] for proposal in view["proposals"]]
