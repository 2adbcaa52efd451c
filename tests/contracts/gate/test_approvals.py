"""A maintainer's approving review waives the doubts that it names, for the one commit that was reviewed."""

import json

import pytest

from trueloop.contracts.usecases.approvals import Approval, Grounds, approved, read_approvals
from trueloop.core.errors import InputError
from trueloop.workcopy.git import Checkout

from support.gate import Gate
from support.project import FIXED_SHOP, SHOP_TESTS


def head(project):
    return project.git("rev-parse", "HEAD").strip()


def test_an_approval_clears_a_pull_request_until_it_changes(project):
    project.shop({"shop.py": FIXED_SHOP}).git("switch", "-qc", "change")
    project.commit({"shop.py": FIXED_SHOP.replace("3 *", "4 *"), "tests/test_shop.py": SHOP_TESTS.replace("21", "28")})
    gate, file = Gate(project), project.top / "approvals.json"
    ids = " ".join(reason["id"] for reason in gate.check(base="main")["reasons"])
    approval = Approval("mei", head(project), f"Thanks.\r\n\r\nwaive {ids}: 运费涨了\r\n")
    file.write_text(json.dumps([vars(approval)]))

    answer = project.check(None, "--base", "main", "--approvals", file)
    assert answer.json["verdict"] == "done"
    assert any(note.startswith("mei waived") and note.endswith(": 运费涨了") for note in answer.json["notes"])

    project.commit({"notes.txt": "One more thing."})
    later = gate.check(base="main", approvals=[approval])
    assert later["verdict"] == "review"
    assert any("the approval by mei has lapsed" in note for note in later["notes"])


def test_only_a_line_that_says_so_waives_and_only_on_a_clean_tree(project):
    checkout = Checkout(project.commit({"a": ""}).dir)

    def waived(text):
        return approved([Approval("mei", head(project), text)], checkout).waivers

    assert waived("`trueloop waive caacadc7, 67B0A54F` Rates").keys() == {"caacadc7", "67b0a54f"}
    assert waived("Waive caacadc7: rates") == {"caacadc7": Grounds("mei", "rates")}
    assert not waived("LGTM\n> waive caacadc7\nI would not waive caacadc7\nwaive caacadc70")
    project.write({"a": "edited"})
    assert not waived("waive caacadc7")


def test_a_file_that_the_change_could_write_or_that_is_malformed_is_refused(project):
    checkout, outside = Checkout(project.commit({"approvals.json": []}).dir), project.top / "approvals.json"
    with pytest.raises(InputError, match="in the repository"):
        read_approvals(project.dir / "approvals.json", checkout)
    outside.write_text('[{"by": "mei", "text": ""}]')
    with pytest.raises(InputError, match="0: commit: Field required"):
        read_approvals(outside, checkout)
