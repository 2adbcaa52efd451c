"""`compare` and `export` take every id that has results, and explain the rest."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from trueloop import InputError
from trueloop.core.results import Evidence, Result, Status
from trueloop.ledger import EntryKind, Home, Lifecycle

from support.suites import recorded

pytestmark = pytest.mark.slow

STORED_WORK = Path(__file__).parents[2] / "fixtures/0.1.0/ledger.sql.xz"


@pytest.fixture
def ids(folder):
    """Of real work of every kind, by kind."""
    folder.state.mkdir()
    with closing(sqlite3.connect(folder.state / "ledger.db")) as database:
        database.executescript(lzma.decompress(STORED_WORK.read_bytes()).decode())
    return {entry.kind: entry.id for entry in Home().ledger.entries()}


def entry(kind, **statuses):
    results = [
        Result(name, Status(status), float(status == "passed"), (Evidence("tests", f"it {status}"),))
        for name, status in statuses.items()
    ]
    return Lifecycle(Home(), EntryKind(kind, dict), "/shop", "trueloop.yaml").record({}, results, "done").id


def test_every_id_with_results_is_exported_and_equals_itself(folder, ids):
    parts = [run.id for kind in ("loop", "improve") for run in Home().ledger.entries(parent=ids[kind])]
    assert len(parts) == 6
    for name in (*(ids[kind] for kind in ("run", "check", "freeze", "loop", "improve")), *parts):
        files = folder.json("export", name, "--junit", "r.xml", "--csv", "r.csv", "--experiment", "all")["files"]
        report = json.loads(Path(files["experiment"], "evaluation_results.json").read_text())
        assert len(ElementTree.parse("r.xml").findall("*/testcase")) == len(report["cases"]) > 0
        same = folder.json("compare", name, name)
        assert (same["verdict"], same["cases"], folder.exit) == ("undecided", report["total"], 0)


@pytest.mark.parametrize("kind", ["loop", "improve"])
def test_a_loop_or_a_campaign_alone_sets_its_best_against_its_start(folder, ids, kind):
    alone = folder.json("compare", ids[kind])
    assert alone["fixed"] and (alone["broken"], alone["after"]) == ([], 1)
    assert folder.json("compare", alone["base"], ids[kind])["new"] == alone["new"]


@pytest.mark.parametrize(
    ("after", "verdict", "code"),
    [
        ({"a": "passed", "b": "passed", "c": "passed"}, "better", 0),
        ({"a": "failed", "b": "passed", "c": "passed"}, "worse", 1),
        ({"a": "skipped", "b": "passed", "c": "passed"}, "worse", 1),
        ({"a": "missing", "b": "passed", "c": "passed"}, "worse", 1),
        ({"a": "passed", "b": "passed"}, "undecided", 0),
        ({"a": "passed", "b": "passed", "c": "passed", "new": "failed"}, "undecided", 0),
    ],
)
def test_tests_are_compared_with_no_allowance_for_chance(folder, after, verdict, code):
    both = entry("freeze", a="passed", b="failed", c="failed"), entry("check", **after)
    assert (folder.printed("compare", *both, "--html", "c.html").split()[0], folder.exit) == (verdict, code)


def test_a_skipped_test_is_skipped_in_junit_and_a_missing_one_is_an_error(folder):
    folder.printed("export", entry("check", a="passed", b="failed", c="skipped", d="missing"), "--junit", "r.xml")
    tags = {test.get("name"): [each.tag for each in test] for test in ElementTree.parse("r.xml").iter("testcase")}
    assert tags == {"a": [], "b": ["failure"], "c": ["skipped"], "d": ["error"]}


@pytest.mark.parametrize(
    ("kind", "instead"), [("plan", "one of its loops"), ("draft", "trueloop check"), ("content", "content bench")]
)
def test_an_id_with_no_results_is_explained(folder, kind, instead):
    name = entry(kind)
    for command in (("export", name, "--csv", "r.csv"), ("compare", name, name), ("compare", name)):
        with pytest.raises(InputError, match=f"of the kind {kind}.*{instead}"):
            folder.printed(*command)


def test_tests_are_not_taken_for_a_run_of_a_suite(folder):
    run, check = folder.suite(recorded(True)).eval()["id"], entry("check", c0="passed")
    with pytest.raises(InputError, match=f"{run} is a run of a suite and {check} holds test results"):
        folder.printed("compare", check, run)
    with pytest.raises(InputError, match="is a check, and this takes a run of a suite"):
        folder.printed("rescore", check)
