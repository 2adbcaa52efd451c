"""What commands print and write."""

import json
import os
import pty
import stat
import subprocess
import sys

import pytest

SUITE = {"name": "bot", "cases": "my cases.csv", "target": {"python": "bot:answer"}}
FILES = {"suite.yaml": SUITE, "my cases.csv": "input,expected\na,a\n", "bot.py": "def answer(text):\n    return text\n"}
KEY = "made-up-7f3a9c1e5b"


@pytest.mark.parametrize("name", ["suite.yaml", "my cases.csv", "bot.py", "link.csv"])
def test_a_report_does_not_replace_an_input(project, name):
    (project.write(FILES).dir / "link.csv").symlink_to("my cases.csv")
    before = project.read(name)
    answer = project.run("eval", "--csv", name)
    assert (answer.code, name in answer.err, project.read(name)) == (2, True, before)
    assert project.run("list", "--json").json["items"] == []


@pytest.mark.parametrize("name", ["helper.py", ".env"])
def test_a_report_does_not_replace_what_the_system_may_load(project, name):
    answer = project.write({**FILES, name: "A=1\n"}).run("eval", "--markdown", name)
    assert (answer.code, project.read(name)) == (2, "A=1\n")


def test_a_report_replaces_an_earlier_one_and_nothing_else_of_the_project(project):
    reports = ["--csv", "r.csv", "--html", "r.html", "--markdown", "r.md", "--junit", "r.xml", "--xlsx", "r.xlsx"]
    run = project.write(FILES).run("eval", "--json", *reports).json["id"]
    project.commit({"README.md": "# Mine\n"})
    assert project.run("eval", *reports).code == 0
    assert project.run("export", run, "--csv", "my cases.csv").code == 2
    assert project.run("show", run, "--markdown", "README.md").code == 2
    assert project.run("export", run, "--csv", "both", "--html", "both").code == 2
    assert project.run("workspace", "export", "README.md").code == 2
    assert (project.read("README.md"), project.read("my cases.csv")) == ("# Mine\n", FILES["my cases.csv"])


def test_text_starts_no_workflow_command(project):
    said = "x\n::error::mine\n  ::stop-commands::x\nsee ##[error]old"
    suite = {"cases": [{"id": "::warning::id", "input": said, "expected": "y"}], "target": {"command": "cat"}}
    run = project.write({"suite.yaml": suite}).run("eval", "--json").json["id"]
    shown = [project.run("show", run, *more) for more in ([], ["::warning::id"], ["--json"], ["\n::error::typo"])]
    lines = [line.strip() for answer in shown for line in (answer.out + answer.err).splitlines()]
    assert [line for line in lines if line.startswith("::") or "##[" in line] == []
    assert json.loads(shown[2].out)["cases"][0]["output"] == said


def test_no_control_character_reaches_a_terminal_and_our_colours_do(project):
    name = "a\x1b]0;title\x07\x9b2J\u202eb"
    project.write({"suite.yaml": {"name": name, "cases": [{"input": name}], "target": {"command": "cat"}}})
    project.write({"suite.yaml": json.dumps({**json.loads(project.read("suite.yaml")), "score": [{"equals": "b"}]})})
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "trueloop", "eval", "--label", name]
    subprocess.run(command, cwd=project.dir, env={**project.env, "TERM": "xterm"}, stdout=theirs)
    shown = os.read(ours, 100_000).decode()
    assert "a2Jb" in shown and "\x1b[1" in shown
    assert not any(mark in shown for mark in ("\x1b]", "\x07", "\x9b", "\u202e"))


def test_the_ledger_is_private_in_a_folder_that_is_not(project):
    project.state.mkdir(mode=0o755)
    project.write(FILES).run("eval")
    (project.state / "ledger.db").chmod(0o644)
    project.run("list")
    assert [path.name for path in project.state.iterdir() if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_keys_from_a_dotenv_and_an_unsaved_edit_are_in_no_experiment_folder(project):
    bot = "TOKEN = 'typed-9z8y7x6w5v'\ndef answer(text):\n    return TOKEN + open('.env').read()\n"
    project.commit({**FILES, ".gitignore": ".env"}).write({"bot.py": bot, ".env": f"API_KEY={KEY}\n"})
    run = project.run("eval", "--experiment", "out", "--json").json["id"]
    written = b"".join(path.read_bytes() for path in (project.dir / "out").glob("*/*"))
    assert b"[secret]API_KEY=[secret]" in written
    assert KEY.encode() not in written and b"9z8y7x6w5v" not in written
    assert "held a secret" in project.run("rescore", run).err


def test_a_key_that_was_pasted_into_a_case_is_in_no_experiment_folder(project):
    project.write({**FILES, "my cases.csv": f"input,expected\nUse {KEY},Use {KEY}\n"}).env["API_KEY"] = KEY
    assert project.run("eval", "--experiment", "out").code == 0
    written = b"".join(path.read_bytes() for path in (project.dir / "out").glob("*/*"))
    assert b"Use [secret]" in written and KEY.encode() not in written


def test_a_weak_password_that_is_also_an_answer_changes_no_score(project):
    project.write({**FILES, "my cases.csv": "input,expected\nanalytics,analytics\n"}).env["DB_PASS"] = "analytics"
    run = project.run("eval", "--json").json["id"]
    assert project.run("rescore", run, "--json").json["score"] == 1
