import pytest

from trueloop.core.errors import InputError, NeedsPerson
from trueloop.improve.reports.campaign import campaign_report
from trueloop.improve.usecases import promotion

from support.improving import CASES, FEW, adding, campaign, files, in_turn, reasons, shell_adding

pytestmark = pytest.mark.usefixtures("no_sandbox")
PROMPT = "Answer well.\n" + "Be kind.\n" * 5


def improved(project, **options):
    view = campaign(project, in_turn(adding("fix b")), **options)
    return project.home, project.home.ledger.entry(view["id"])


def test_promote_and_rollback_keep_the_users_other_work(project):
    project.commit(files(PROMPT, cases=FEW) | {"notes.txt": "saved\n"}).write({"notes.txt": "unsaved\n"})
    home, entry = improved(project)
    project.write({"prompt.md": PROMPT.replace("well", "fully")})
    with pytest.raises(InputError, match=r"unsaved changes to prompt\.md"):
        promotion.promote(home, entry)
    assert project.read("prompt.md") == PROMPT.replace("well", "fully")

    project.git("commit", "-qm", "Reword", "prompt.md")
    promoted = project.run("promote", entry.id)
    assert project.read("prompt.md") == PROMPT.replace("well", "fully") + "fix b\n"
    assert "not enough evidence" in promoted.err and "your later changes to prompt.md" in promoted.err
    with pytest.raises(InputError, match="it is promoted"):
        promotion.promote(home, home.ledger.entry(entry.id))

    promotion.rollback(home, home.ledger.entry(entry.id))
    assert project.read("prompt.md") == PROMPT.replace("well", "fully")
    assert project.git("status", "--porcelain") == " M notes.txt\n"
    moves = campaign_report(home, entry).moves
    assert [move.action for move in moves] == ["promoted", "rolled_back"]


def test_a_folder_with_no_repository_is_promoted_in_place(project):
    project.write(files(cases=FEW))
    with pytest.raises(InputError, match=r"nothing to resume.*none was started"):
        campaign(project, in_turn(), resume=True)
    home, entry = improved(project)
    with pytest.raises(InputError, match="not promoted"):
        promotion.rollback(home, entry)
    assert promotion.promote(home, entry).commit is None
    assert project.read("prompt.md") == "Answer well.\nfix b\n"
    with pytest.raises(InputError, match=r"nothing to resume.*is promoted"):
        campaign(project, in_turn(), resume=True)

    project.write({"prompt.md": "Answer well.\nfix b, and mine\n"})
    with pytest.raises(NeedsPerson, match="Nothing was changed"):
        promotion.rollback(home, home.ledger.entry(entry.id))
    assert project.read("prompt.md") == "Answer well.\nfix b, and mine\n"


def test_a_candidate_that_is_worse_on_the_test_split_is_promoted_only_by_force(project):
    held_out = [{"input": f"a test {number} test-mark", "expected": "yes", "split": "test"} for number in range(20, 32)]
    project.commit(files(cases=[*CASES, *held_out]))
    agent = f"echo 'break a test' >> prompt.md; {shell_adding('fix b')}"
    answer = project.run("improve", "suite.yaml", "--agent", agent, "--rounds", 1, "--no-sandbox", "--json")
    assert (answer.code, answer.json["proposals"][0]["verdict"]) == (1, "accepted")
    refused = project.run("promote", answer.json["id"])
    assert (refused.code, "it is worse" in refused.err, project.read("prompt.md")) == (3, True, "Answer well.\n")
    assert project.run("promote", answer.json["id"], "--force").code == 0


def test_promote_on_another_branch_does_not_count_the_first_as_merged(project):
    project.commit(files(cases=FEW)).git("switch", "-qc", "feature")
    home, entry = improved(project.commit({"report.txt": "a week of work\n"}))
    project.git("switch", "-q", "main")
    promotion.promote(home, entry)
    assert (project.git("branch", "--merged"), project.read("prompt.md")) == ("* main\n", "Answer well.\nfix b\n")


def test_one_proposal_is_taken_back_and_later_campaigns_know_why(project):
    cases = [case for case in CASES if case["id"].endswith("validation-0")]
    project.write(files(cases=cases, suite={"concurrency": 1}))
    first = campaign(project, in_turn(adding("fix b"), adding("fix c")))
    home, entry = project.home, project.home.ledger.entry(first["id"])
    promotion.promote(home, entry)
    promotion.rollback(home, home.ledger.entry(entry.id), only="1", why="Customers complained.")
    assert project.read("prompt.md") == "Answer well.\nfix c\n"
    with pytest.raises(InputError, match="it has 2"):
        promotion.rollback(home, home.ledger.entry(entry.id), only="1")

    def again(task):
        assert "rolled back after release: Customers complained." in task.brief
        return adding("fix b")(task)

    project.write({"cases.jsonl": files(cases=cases[1:])["cases.jsonl"]})
    assert reasons(campaign(project, in_turn(again))) == ["duplicate"]
    promotion.rollback(home, home.ledger.entry(entry.id))
    assert project.read("prompt.md") == "Answer well.\n"
