"""The GitHub Action: its workflow is valid, and it takes only approvals that the author could not have written."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@needs("actionlint")
def test_the_example_and_the_steps_pass_actionlint(tmp_path):
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(TOP / "action.yml", tmp_path)
    example = (TOP / "examples/pull-request.yml").read_text()
    (workflows / "example.yml").write_text(example.replace("OWNER/trueloop@COMMIT", "./"))
    # actionlint reads the steps of workflows only.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs("jq")
def test_only_an_approval_in_its_reviewers_own_words_is_taken():
    def review(by, editor=None, state="APPROVED", commit="c1"):
        people = {"author": by and {"login": by}, "editor": editor and {"login": editor}}
        return {**people, "state": state, "body": "waive caacadc7", "commit": commit and {"oid": commit}}

    reviews = [
        review("plain"),
        review("edited", editor="edited"),
        review("forged", editor="author"),
        review("author"),
        review("objects", state="CHANGES_REQUESTED"),
        review("rewritten", commit=None),
        review(None),
    ]
    pull = {"author": {"login": "author"}, "latestOpinionatedReviews": {"nodes": reviews}}
    answer = json.dumps({"data": {"repository": {"pullRequest": pull}}})
    taken = subprocess.check_output(["jq", ACTION["runs"]["steps"][0]["env"]["APPROVALS"]], input=answer, text=True)
    assert json.loads(taken) == [{"by": by, "commit": "c1", "text": "waive caacadc7"} for by in ("plain", "edited")]


@pytest.mark.parametrize(("code", "verdict"), [(0, "done"), (1, "not_done"), (2, ""), (3, "review")])
def test_the_job_fails_unless_the_verdict_is_done(tmp_path, code, verdict):
    program, output = tmp_path / "trueloop-venv/bin/trueloop", tmp_path / "output"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\nexit {code}\n")
    program.chmod(0o755)
    env = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(output)}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", ACTION["runs"]["steps"][-2]["run"]], env=env)
    assert (done.returncode, output.read_text()) == (code, f"verdict={verdict}\n")


@needs("jq")
@pytest.mark.parametrize(
    ("authored", "call"), [(True, "PATCH repos/o/r/issues/comments/7"), (False, "POST repos/o/r/issues/3/comments")]
)
def test_the_one_comment_is_rewritten_and_a_strangers_copy_of_its_mark_is_not(tmp_path, authored, call):
    step, mark = ACTION["runs"]["steps"][-1], "<!-- trueloop -->"
    comments = [{"viewerDidAuthor": authored, "body": f"{mark} old", "url": "https://example.com/3#issuecomment-7"}]
    (tmp_path / "pull.json").write_text(json.dumps({"comments": comments}))
    (tmp_path / "trueloop.md").write_text("## trueloop: done\n" + "价格\n" * 50_000)
    gh = 'gh() { if [ "$1" = pr ]; then jq -r "${@: -1}" pull.json; else echo "$4 $5"; fi; }\n'
    env = {"MARK": mark, "OURS": step["env"]["OURS"], "NUMBER": "3", "GITHUB_REPOSITORY": "o/r"}
    said = subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", gh + step["run"]], env=env, cwd=tmp_path, text=True
    )
    body = (tmp_path / "trueloop-comment.md").read_text()
    assert (said, body.startswith(mark), "trueloop: done" in body, len(body) < 65_536) == (
        f"{call}\n",
        True,
        True,
        True,
    )
