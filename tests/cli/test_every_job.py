"""The commands that take any job's work: `list`, `show`, `wait` and `schema`. All of it is made once, for real."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import jsonschema
import pytest
from click.testing import CliRunner

import trueloop
from trueloop.cli import output
from trueloop.cli.group import trueloop as group
from trueloop.cli.schema import printed_records, stored_kinds, stored_records
from trueloop.core.errors import Exit
from trueloop.ledger import Home
from trueloop.ledger.transfer import Transfer
from trueloop.runtime.render.json_schema import schemas_of
from trueloop.upkeep import archives

from support.project import FIX_BOTH, Project, eventually, needs_sandbox, reply

pytestmark = pytest.mark.slow

CASES = [{"input": f"word{n}", "expected": f"WORD{n}"} for n in range(40)]
FILES = {
    "suite.yaml": {"cases": CASES, "target": {"command": "sh bot.sh"}, "improve": {"editable": {"skill": ["bot.sh"]}}},
    "bot.sh": "cat",
    "page.md": "The fee is $99.",
    "source.json": {"fee": "$10"},
}
PROPOSAL = dict.fromkeys(("pattern", "expected", "risk", "validation"), "capitals") | {"layer": "skill"}


class Validators:
    def __init__(self, records):
        self._schemas, self._definitions = schemas_of(records)

    def validate(self, name, value):
        jsonschema.Draft202012Validator({**self._schemas[name], "$defs": self._definitions}).validate(value)


@pytest.fixture(scope="module")
def printed():
    return Validators(dict(printed_records(click.Context(group))))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A project in which every job has run, and each command's answer."""
    project = Project(tmp_path_factory.mktemp("work").resolve()).shop(FILES)
    commands = {
        "freeze": [],
        "check": [],
        "loop": ["--agent", FIX_BOTH],
        "eval": [],
        "improve": ["suite.yaml", "--rounds", 1, "--agent", f"echo 'tr a-z A-Z' > bot.sh; {reply(proposal=PROPOSAL)}"],
        "content check": ["page.md", "--source", "source.json"],
    }
    yield project, {name: project.run(*name.split(), *args, "--json") for name, args in commands.items()}
    project.close()


@pytest.fixture
def here(work, monkeypatch):
    """Runs a command in this process, which is quick, and gives its exit code and its JSON."""
    monkeypatch.setenv("TRUELOOP_HOME", str(work[0].state))
    monkeypatch.delenv("TRUELOOP_DB", raising=False)
    monkeypatch.chdir(work[0].dir)

    def run(*args):
        done = CliRunner().invoke(group, [*args, "--json"], standalone_mode=False, catch_exceptions=False)
        return done.return_value or 0, json.loads(done.stdout)

    return run


def every_id(home):
    return [row["id"] for row in Transfer(home.ledger).rows("entries")]


def leaves(context):
    if not isinstance(context.command, click.Group):
        yield context
        return
    for name in context.command.list_commands(context):
        yield from leaves(click.Context(context.command.get_command(context, name), context, name))


def test_every_command_takes_json_and_declares_what_it_prints():
    undeclared = set()
    for context in leaves(click.Context(group)):
        [flag] = [each for each in context.command.params if "--json" in each.opts]
        if not (isinstance(flag, output.JsonOption) and flag.records()):
            undeclared.add(context.command_path.strip())
    # These speak a format that is defined elsewhere: an agent's hook protocol, MCP, and JSON Schema.
    assert undeclared == {"hook stop", "mcp", "schema"}


def test_every_kind_of_record_in_the_source_is_listed():
    source = "".join(path.read_text() for path in Path(trueloop.__file__).parent.rglob("*.py"))
    declared = re.findall(r"= (Entry|Event|Version)Kind(?:\[.*\])?\(\s*(\S+),", source)
    assert len(declared) == len(stored_kinds())
    names = {f"{family.lower()} {name[1:-1]}" for family, name in declared if name.startswith('"')}
    assert names == stored_records().keys()


def test_what_each_job_prints_fits_its_schema(work, here, printed):
    _, answers = work
    assert [answer.code for answer in answers.values()] == [0, 1, 0, 1, 0, 1]
    for name, answer in answers.items():
        printed.validate(name, answer.json)
    run, loop = answers["eval"].json["id"], answers["loop"].json["id"]
    case = here("show", run)[1]["cases"][0]["id"]
    for args in (["list"], ["show", run, case], ["show", loop, "1"], ["compare", run, run], ["diagnose", run]):
        printed.validate(args[0], here(*args)[1])
    printed.validate("freeze", here("freeze", "suite.yaml")[1])
    with pytest.raises(jsonschema.ValidationError):
        printed.validate("eval", answers["loop"].json)


def test_what_each_job_stores_fits_its_schema(work):
    records, transfer = stored_records(), Transfer(work[0].home.ledger)
    stored = Validators(records)
    for table, family in (("entries", "entry"), ("events", "event"), ("versions", "version")):
        for row in transfer.rows(table):
            name = f"{family} {row['kind']}"
            stored.validate(name if name in records else f"{family} {row['kind'].split()[0]}", row["data"])


def test_schema_describes_fields_and_errors(work, here):
    _, of_list = here("schema", "output", "list")
    assert of_list["$defs"]["Header"]["properties"]["started"]["description"] == "In ISO 8601."
    assert "event round" in here("schema", "ledger")[1]["schemas"]
    failed = work[0].run("schema", "output", "nothing", "--json")
    assert (failed.code, "content check" in failed.err) == (2, True)
    jsonschema.validate(failed.json, here("schema", "error")[1])


def test_show_and_wait_take_every_id(work, here, printed):
    project, answers = work
    codes = {}
    for name in every_id(project.home):
        _, shown = here("show", name)
        printed.validate("show", shown)
        codes[name], waited = here("wait", name[:-1])
        assert waited == shown
    ended = {answer.json["id"]: answer.code for answer in answers.values() if "id" in answer.json}
    assert len(ended) >= 5
    assert {name: codes[name] for name in ended} == ended


def test_show_and_wait_take_every_id_of_a_released_ledger(here, printed, tmp_path, monkeypatch):
    home = Home(tmp_path / "state")
    archives.restore(home, Path(__file__).parents[1] / "fixtures/0.1.0/work.zip")
    monkeypatch.setenv("TRUELOOP_HOME", str(home.path))
    names = every_id(home)
    assert names
    for name in names:
        code, shown = here("wait", name)
        assert code in list(Exit)
        printed.validate("wait", shown)


def test_an_id_that_is_the_servers_is_explained(project):
    key = project.run("keys", "create", "shop", "--json").json["id"]
    answer = project.run("show", key)
    assert (answer.code, "`trueloop keys list`" in answer.err) == (2, True)


def test_wait_blocks_until_a_run_ends(project):
    go = project.top / "go"
    target = {"command": f"until [ -e {go} ]; do sleep 0.1; done; echo wrong"}
    project.write({"suite.yaml": {"cases": CASES[:1], "target": target}}).start("eval")
    [run] = eventually(lambda: project.home.ledger.entries(), "the run")
    waiting = project.start("wait", run.id)
    assert project.run("wait", run.id, "--timeout", 0.1).code == 4
    assert waiting.poll() is None
    go.touch()
    assert waiting.wait(60) == 1


def read_only(project, state, *args):
    mounts = ["--dev-bind", "/", "/", "--ro-bind", state, state]
    command = ["bwrap", *mounts, sys.executable, "-P", "-m", "trueloop", *args]
    env = {**project.env, "TRUELOOP_HOME": str(state)}
    return subprocess.run(command, cwd=project.dir, env=env, capture_output=True, text=True)


@needs_sandbox
def test_a_read_only_state_folder_is_shown_whole(work, here, tmp_path):
    project, answers = work
    project.home.ledger.database.compact()
    state = shutil.copytree(project.state, tmp_path / "state", ignore=shutil.ignore_patterns("ledger.db-*", "locks"))
    ids = [answer.json["id"] for answer in answers.values() if "id" in answer.json]
    for args in (["list"], ["show", answers["loop"].json["id"], "1"], *(["show", name] for name in ids)):
        done = read_only(project, state, *args, "--json")
        assert (done.returncode, json.loads(done.stdout)) == here(*args), done.stderr
    refused = read_only(project, state, "eval")
    assert (refused.returncode, str(state) in refused.stderr) == (4, True), refused.stderr


@needs_sandbox
def test_a_read_only_state_folder_shows_what_another_process_is_writing(project):
    home = project.home
    entry = home.ledger.begin("run", "/shop", "suite.yaml", {})
    with home.claim(entry.id):
        listed = json.loads(read_only(project, project.state, "list", "--json").stdout)
    assert [(each["id"], each["state"]) for each in listed["items"]] == [(entry.id, "running")]
