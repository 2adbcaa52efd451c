import pytest

from trueloop.core.errors import Exit
from trueloop.evals.usecases import stored_suites, suites
from trueloop.evals.usecases.frozen_suites import NeedsApproval

from support.suites import ECHO, echoes, recorded

pytestmark = pytest.mark.slow


def test_cases_may_be_added_and_then_stay(folder):
    assert folder.suite(recorded(True)).json("freeze", "suite.yaml")["version"] == 1
    assert folder.suite(recorded(True, False)[::-1]).eval()["frozen"]["number"] == 2
    with pytest.raises(NeedsApproval, match=r"1 case removed \(c1\)") as refusal:
        folder.suite(recorded(True)).eval()
    assert refusal.value.exit == Exit.NEEDS_PERSON


@pytest.mark.parametrize(
    ("case", "keys", "change"),
    [
        ({"expected": "no"}, {}, "c1: expected"),
        ({"weight": 0}, {}, "c1: weight"),
        ({"split": "train"}, {}, "c1: split"),
        ({"score": [{"contains": "no"}]}, {}, "c1: score"),
        ({}, {"score": [{"contains_any": ["yes", "no"]}]}, "the scorers changed"),
        ({}, {"min_score": 0.5}, "min_score lowered"),
    ],
)
def test_any_other_change_needs_approval_which_stays_on_the_record(folder, case, keys, change):
    cases = recorded(True, False)
    first = folder.suite(cases).eval()
    folder.json("freeze", "suite.yaml")
    folder.suite([cases[0], cases[1] | case], **keys)
    for command in (["eval"], ["freeze", "suite.yaml"], ["rescore", first["id"]]):
        with pytest.raises(NeedsApproval, match=change):
            folder.json(*command)
    approval = folder.json("freeze", "suite.yaml", "--again")["approval"]
    [note] = folder.eval()["notes"]
    assert note.startswith(f"{approval['by']} approved version 2")
    assert change in note


def test_a_guards_bound_may_be_tightened_but_not_loosened_or_removed(folder):
    def guarded(*bounds):
        guards = [{"name": "right", "metric": "score", "at_least": bound} for bound in bounds]
        return folder.suite(recorded(True), improve={"editable": {"context": ["a.md"]}, "guards": guards})

    guarded(0.5).json("freeze", "suite.yaml")
    assert guarded(0.9).eval()["frozen"]["number"] == 2
    for bounds in ([0.5], []):
        with pytest.raises(NeedsApproval, match=r"right must be at least 0\.9"):
            guarded(*bounds).eval()


def test_a_lower_bar_on_the_command_line_is_noted(folder):
    folder.suite(recorded(True, False)).json("freeze", "suite.yaml")
    assert folder.eval("--min-score", 0.5)["notes"] == ["the bar of 0.5 is below the frozen suite's, which is 1"]


def test_the_system_may_change(folder):
    folder.suite(recorded(False)).json("freeze", "suite.yaml")
    assert folder.suite(recorded(True), timeout=5).eval()["frozen"]["number"] == 1


def test_a_scorers_code_is_frozen_with_what_it_imports(folder):
    folder.write("judge.py", "from helpers.text import same\ndef fair(output, expected): return same(output, expected)")
    folder.write("helpers/text.py", "def same(a, b): return a == b")
    folder.suite(echoes("a"), ECHO, score=[{"python": "judge:fair"}]).json("freeze", "suite.yaml")
    folder.write("helpers/text.py", "def same(a, b): return True")
    with pytest.raises(NeedsApproval, match="the code of judge:fair changed"):
        folder.eval()


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        (
            "AT = Path(__file__).with_name('key.txt')\nKEY = AT.read_text()\ndef fair(output): return output == KEY",
            {},
        ),
        ("def fair(output): return output == open('key.txt').read()", {"files": "key.txt"}),
    ],
)
def test_a_scorers_data_is_frozen_and_its_log_is_not(folder, code, keys):
    folder.write("judge.py", f"from pathlib import Path\nLOG = open('log.txt', 'a')\n{code}")
    folder.write("key.txt", "yes")
    folder.suite(recorded(True), score=[{"python": "judge:fair", **keys}]).json("freeze", "suite.yaml")
    folder.write("log.txt", "something")
    assert folder.eval()["score"] == 1
    folder.write("key.txt", "no")
    with pytest.raises(NeedsApproval, match="judge:fair changed"):
        folder.eval()


def test_an_agent_suite_keeps_the_timeout_that_it_was_stored_with(folder):
    for given, kept in (({"timeout": 30}, 30), ({}, 600)):
        suite_version = suites.load(
            folder.write("suite.yaml", {"cases": echoes("a"), "target": {"agent": "cat"}, **given})
        )
        assert stored_suites.suite_from(suite_version.settings).timeout == kept


def test_a_scorer_in_the_targets_file_is_frozen_with_what_it_uses(folder):
    code = "ROOM = {}\ndef answer(n): return n + {}\ndef near(output, expected): return abs(output - expected) <= ROOM"
    folder.suite(echoes(1), code.format(0, 5), score=[{"python": "bot:near"}]).json("freeze", "suite.yaml")
    folder.write("bot.py", code.format(0, 0))
    assert folder.eval()["score"] == 1
    folder.write("bot.py", code.format(5, 5))
    with pytest.raises(NeedsApproval, match="the code of bot:near changed"):
        folder.eval()
