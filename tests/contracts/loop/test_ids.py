"""The ids that a loop leaves in the ledger, given to `show` and `accept`."""

import pytest

from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.usecases.accept import require_branch
from trueloop.core.errors import InputError
from trueloop.ledger import Home

from support.project import FIX_SHIPPING, SHIPPING, SHOP


def test_the_runs_of_a_loop_are_shown_as_its_start_and_its_round(project):
    project.shop().freeze()
    name = project.write({"shop.py": SHOP.replace("+", "*")}).loop(FIX_SHIPPING).json["id"]
    history = LoopHistory.load(project.home.ledger, name)
    start = project.run("wait", history.loop_start.run, "--json")
    assert (start.code, start.json["kind"], start.json["failing"]) == (1, "run", [SHIPPING])
    run = history.rounds[0].run
    shown = project.run("show", run, "--json", "--html", "../round.html").json
    assert (shown["id"], shown["loop"], shown["round"], shown["fixed"]) == (run, name, 1, [SHIPPING])
    assert "3 * weight" in shown["diff"] and "3 of 3 pass" in project.read("../round.html")
    with pytest.raises(InputError, match=f"round 1 of a loop; `trueloop accept {name}`"):
        require_branch(project.home, project.home.ledger.entry(run))


@pytest.mark.parametrize(
    ("kind", "subject", "state", "advice"),
    [
        ("improve", "suite.yaml", "done", "trueloop promote"),
        ("draft", "trueloop.yaml", "done", "trueloop freeze"),
        ("conversation", "trueloop.yaml", "done", "your own files"),
        ("check", "trueloop.yaml", "done", "only a loop or a plan"),
        ("run", "suite.yaml", "passed", "only a loop or a plan"),
        ("loop", "feature_list.json#tax", "done", "one feature of a plan"),
        ("loop", "trueloop.yaml", "running", "interrupted; `trueloop show"),
    ],
)
def test_accept_says_what_to_do_with_an_id_that_has_no_branch(tmp_path, kind, subject, state, advice):
    home = Home(tmp_path)
    name = home.ledger.begin(kind, "/gone", subject, {}).id
    home.ledger.set_state(name, state)
    with pytest.raises(InputError, match=advice):
        require_branch(home, home.ledger.entry(name))
