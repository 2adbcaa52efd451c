"""Which ids `diagnose`, `add-cases`, `promote` and `rollback` take, and what they say of the others."""

import json

import pytest

from trueloop.core.errors import InputError
from trueloop.improve.usecases import diagnose, new_cases, promotion

from support.improving import CASES, adding, campaign, files, in_turn

pytestmark = pytest.mark.usefixtures("no_sandbox")


def test_a_campaign_stands_for_its_best_candidate_on_the_cases_of_the_search(project):
    project.write(files(cases=[case for case in CASES if case["family"] != "d" and case["id"].endswith("-0")]))
    view, home = campaign(project, in_turn(adding("fix b"))), project.home

    def bad_cases(*splits):
        return [case for group in diagnose.of_id(home, view["id"], splits).groups for case in group.cases]

    assert bad_cases() == ["c-protected-0", "c-train-0", "c-validation-0"]
    assert (bad_cases("train"), bad_cases("test")) == (["c-train-0"], ["c-test-0"])

    project.write(
        {
            "other.yaml": {"cases": "other.jsonl", "target": {"python": "bot:answer"}},
            "other.jsonl": json.dumps(CASES[0]) + "\n",
        }
    )
    assert sorted(new_cases.add(home, project.dir / "other.yaml", view["id"]).cases) == bad_cases()

    run = home.ledger.entry(view["test"]["runs"][1])
    assert diagnose.of_id(home, run.id).bad == 1
    with pytest.raises(InputError, match=f"`trueloop promote {view['id']}`"):
        promotion.promote(home, run)


def test_an_id_that_does_not_fit_is_explained(project):
    home = project.home
    loop = home.ledger.begin("loop", "/project", "trueloop.yaml", {})
    round_ = home.ledger.begin("run", "/project", "trueloop.yaml", {"round": 1}, parent=loop.id)
    content = home.ledger.begin("content", "/project", "page.html", {})

    for entry in (loop, round_):
        with pytest.raises(InputError, match=f"`trueloop accept {loop.id}`"):
            promotion.promote(home, entry)
        with pytest.raises(InputError, match="`git revert`"):
            promotion.rollback(home, entry)
        with pytest.raises(InputError, match=f"has no cases of a suite.*`trueloop show {entry.id}`"):
            diagnose.of_id(home, entry.id)
    with pytest.raises(InputError, match="content bench"):
        diagnose.of_id(home, content.id)
    with pytest.raises(InputError, match=r"is a content check, not a campaign.*list --kind improve"):
        promotion.promote(home, content)


def test_a_suite_has_to_be_run_before_it_can_be_diagnosed(project):
    project.write(files())
    with pytest.raises(InputError, match="is a suite; run it with `trueloop eval"):
        diagnose.of_file(project.dir / "suite.yaml")
