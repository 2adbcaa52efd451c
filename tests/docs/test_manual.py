"""The manual stays true: its links lead somewhere, its examples load, and the README's run."""

import json
import os
import re
import shlex
import shutil
import urllib.request
from pathlib import Path

import click
import pytest

from trueloop.cli.group import trueloop
from trueloop.contracts.spec.contract import Contract
from trueloop.core import specs
from trueloop.evals.spec.suite import Suite

from support.project import CONTRACT, FIX_BOTH, reply

TOP = Path(__file__).parents[2]
PAGES = [*sorted(TOP.glob("*.md")), *sorted(TOP.glob("docs/**/*.md")), *sorted(TOP.glob("examples/*/README.md"))]
REFERENCE = TOP / "docs/reference/commands.md"
SUITE = {"cases": [{"input": "a", "expected": "a"}], "target": {"command": "cat"}}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))


def blocks(text, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands_in(text):
    lines = [line for block in blocks(text, "sh") for line in block.splitlines()]
    lines += [line[2:] for block in blocks(text, "console") for line in block.splitlines() if line.startswith("$ ")]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("trueloop ")]


def every_command(command=trueloop, parent=None, name="trueloop"):
    context = click.Context(command, parent, name, terminal_width=110, help_option_names=[])
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from every_command(command.get_command(context, inner), context, inner)
    else:
        yield context


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@each_page
def test_commands_and_their_flags_exist(page):
    known = {tuple(context.command_path.split()[1:]): context for context in every_command()}
    for words in commands_in(page.read_text()):
        context = known.get(tuple(words[:2])) or known[tuple(words[:1])]
        flags = {flag for parameter in context.command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, words


@each_page
def test_contracts_and_suites_load(page):
    for block in blocks(page.read_text(), "yaml"):
        document = specs.parse(block.encode(), page.name)
        if "checks" in document:
            assert (
                specs.validate(Contract, {**CONTRACT, **document}, page.name).checks.keys() == document["checks"].keys()
            )
        elif document.keys() & {"target", "score", "improve"}:
            assert document.keys() <= specs.validate(Suite, {**SUITE, **document}, page.name).model_fields_set


def test_the_command_reference_is_current():
    pages = (f"## {c.command_path}\n\n```text\n{c.get_help()}\n```\n" for c in every_command())
    text = "# Commands\n\nWhat `trueloop COMMAND --help` prints.\n\n" + "\n".join(pages)
    if os.environ.get("REWRITE_DOCS"):
        REFERENCE.write_text(text)
    assert REFERENCE.read_text() == text, "run this test with REWRITE_DOCS=1"


def test_the_readmes_five_jobs_run(project):
    """Word for word, but for a script in the agent's place and the ids of real runs."""
    shutil.copytree(TOP / "examples/insurance", project.dir, dirs_exist_ok=True)
    cases = [{"input": f"word{n}", "expected": f"WORD{n}"} for n in range(40)]
    suite = {"cases": cases, "target": {"command": "sh bot.sh"}, "improve": {"editable": {"skill": ["bot.sh"]}}}
    wrong = [{"start": 10, "end": 13, "text": "$99"}]
    labels = [
        {"id": n, "source": {"fee": f"${n}"}, "output": f"The fee: ${99 if n % 2 else n}.", "findings": wrong * (n % 2)}
        for n in range(40)
    ]
    labelled = "\n".join(map(json.dumps, labels))
    project.shop({"suite.yaml": suite, "bot.sh": "cat", "labelled.jsonl": labelled}).git("branch", "origin/main")
    proposal = dict.fromkeys(("pattern", "expected", "risk", "validation"), "capitals") | {"layer": "skill"}
    agents = {"loop": FIX_BOTH, "improve": f"echo 'tr a-z A-Z' > bot.sh; {reply(proposal=proposal)}"}
    codes, run = [], None
    *commands, serve = commands_in((TOP / "README.md").read_text().partition("## Five jobs")[2])
    for words in commands:
        swaps = {"claude": agents.get(words[0]), **dict.fromkeys(("RUN", "RUN_A", "RUN_B"), run)}
        answer = project.run(*(swaps.get(word, word) for word in words), "--json")
        run = answer.json["id"] if words[0] == "eval" else run
        codes.append((words[0], answer.code))
    assert codes[:4] == [("loop", 0), ("check", 1), ("eval", 1), ("compare", 0)]
    assert codes[4:] == [("diagnose", 0), ("improve", 0), ("content", 1), ("content", 0)]

    server = project.start(*serve, "--port", 0)
    link = next(found[0] for line in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\d+/\S+", line)))
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor, urllib.request.ProxyHandler({}))
    assert "Fix the failing tests" in browser.open(link).read().decode()


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`((?:\w+/)+\w+\.py)`", (TOP / "docs/architecture.md").read_text())
    assert len(paths) > 20
    assert [path for path in paths if not (TOP / "src/trueloop" / path).exists() and not (TOP / path).exists()] == []
