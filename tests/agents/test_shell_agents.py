import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.agents import PRESETS, Price, Reply, resolve
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.workcopy.sandbox.spec import Isolation

KEY = "sk-not-a-real-key"


def replies(reply):
    return f'printf %s {shlex.quote(json.dumps(reply))} > "$TRUELOOP_REPLY"'


def test_it_gets_the_brief_and_works_in_the_copy(work, run_dir):
    report = work(
        run_dir, f'cat; cat "$TRUELOOP_BRIEF"; echo $TRUELOOP_ROUND > round; {replies({"notes": "n"})}; exit 3'
    )
    assert (report.exit_code, report.trouble, report.timed_out) == (3, None, False)
    assert report.last_words == "修复 it\n修复 it"
    assert report.reply == Reply(notes="n", data={"notes": "n"})
    assert report.usage == Usage()
    assert (run_dir.folder / "round").read_text() == "3\n"
    assert not (run_dir.checkout / "round").exists()


def test_it_is_not_shown_the_ledger_or_the_users_repository(work, run_dir):
    withheld = dict.fromkeys(("TRUELOOP_DB", "TRUELOOP_HOME", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"), "theirs")
    report = work(run_dir, "env", GIT_AUTHOR_NAME="kept", **withheld)
    assert "GIT_AUTHOR_NAME=kept" in report.transcript
    assert "theirs" not in report.transcript


def test_keys_and_control_codes_reach_no_text(work, make_run_dir):
    script = f"""
        printf 'sk-not\\033[0m-a-real-key \\033[2J'; echo $API_KEY >&2; echo $OTHER_TOKEN as-an-option
        {replies({"notes": KEY, KEY: [f"{KEY}{chr(7)}"]})}; exit 127"""
    report = work(
        make_run_dir(agent_env=("API_KEY",)),
        f"export OTHER_TOKEN=in-the-command; : --api-key acme=as-an-option; {script}",
        API_KEY=KEY,
    )
    assert report.last_words == "[secret] [secret] [secret]\n[secret]"
    assert report.trouble.message == "[secret]"
    assert report.reply.data == {"notes": "[secret]", "[secret]": ["[secret]"]}
    assert KEY not in repr(report)


def test_a_flood_is_cut_to_its_end(work, make_run_dir):
    report = work(make_run_dir(), "yes 很长 | head -c 3000000; yes noise | head -c 3000000 >&2; echo the end")
    assert report.last_words.endswith("the end")
    assert "the end" in report.transcript
    assert len(report.last_words.encode()) <= 4_000
    assert len(report.transcript.encode()) <= 200_000


@pytest.mark.parametrize(
    ("command", "kind", "wait"),
    [
        ("no-such-agent --go", "cannot_start", None),
        ("./calc.py", "cannot_start", None),
        ("exit 75", "rate_limited", None),
        (f"{replies({'retry_after': 90})}; exit 75", "rate_limited", 90),
        (f"{replies({'retry_after': -1})}; exit 75", "rate_limited", None),
    ],
)
def test_trouble(work, run_dir, command, kind, wait):
    trouble = work(run_dir, command).trouble
    assert (trouble.kind, trouble.retry_after) == (kind, wait)


def test_neither_words_nor_a_timeout_are_a_limit(work, make_run_dir):
    run_dir = make_run_dir()
    assert work(run_dir, f"echo 429 rate limit; {replies({'retry_after': 9})}; exit 1").trouble is None
    report = work(run_dir, "trap 'exit 75' TERM; sleep 60 & wait", timeout=0.5)
    assert (report.timed_out, report.trouble) == (True, None)


@pytest.mark.parametrize(
    ("usage", "price", "expected"),
    [
        ({"input_tokens": 10, "output_tokens": 2, "usd": 0.5}, Price(1, 1), Usage(10, 2, 0.5)),
        ({"input_tokens": 2_000_000, "output_tokens": 100_000}, Price(3, 10), Usage(2_000_000, 100_000, 7.0)),
        ({"input_tokens": 10}, None, Usage(10, 0, None)),
        ({"input_tokens": 10**400, "output_tokens": True, "usd": -5}, Price(1, 1), Usage()),
        ("a lot", None, Usage()),
    ],
)
def test_usage(work, make_run_dir, usage, price, expected):
    assert work(make_run_dir(), replies({"usage": usage}), price=price).usage == expected


@pytest.mark.parametrize(
    ("make", "problem"),
    [("ln -s ../secret", "is a link"), ("mkfifo", "not a regular file"), ("mkdir", "not a regular file")],
)
def test_a_reply_that_is_no_file_is_neither_followed_nor_left_for_the_next_turn(work, run_dir, make, problem):
    secret = run_dir.exchange.parent / "secret"
    secret.write_text('{"notes": "the ledger"}')
    report = work(run_dir, f'{make} "$TRUELOOP_REPLY"; ln -sf {secret} "$TRUELOOP_BRIEF"')
    assert problem in report.reply.problem
    assert report.reply.notes == ""
    assert work(run_dir, "true").reply == Reply()
    assert secret.read_text() == '{"notes": "the ledger"}'


def test_the_sandbox_lets_it_write_its_own_settings_only(work, make_run_dir, program, tmp_path):
    folders = [tmp_path / "home" / name for name in (".helper", ".config/helper", ".config/other", ".ssh")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "login").write_text("old\n")
    script = "".join(f"cat {folder}/login; echo new > {folder}/login;" for folder in folders)
    run_dir = make_run_dir(Isolation.SANDBOX)
    for name, seen in (("ssh", []), ("helper", ["old", "old"])):
        path = program(name, f"{script} cat {run_dir.exchange.parent}/secret; true")
        assert work(run_dir, f"LEVEL=2 env {name} --go", PATH=path).last_words.split() == seen
    assert [(folder / "login").read_text() for folder in folders] == ["new\n", "new\n", "old\n", "old\n"]


def test_settings_cannot_uncover_what_the_run_dir_hides(work, make_run_dir):
    run_dir = make_run_dir(Isolation.SANDBOX)
    state = run_dir.exchange.parent
    report = work(run_dir, f": codex; cat {state}/secret", CODEX_HOME=str(state))
    assert report.exit_code == 1
    assert "the ledger" not in report.transcript


def test_the_sandbox_enforces_read_only(work, make_run_dir):
    run_dir = make_run_dir(Isolation.SANDBOX)
    report = work(run_dir, f"rm calc.py; {replies({'approved': False})}", read_only=True)
    assert (run_dir.folder / "calc.py").exists()
    assert report.reply.data == {"approved": False}


def test_the_sandbox_has_a_temporary_folder_wherever_tmpdir_points(work, make_run_dir, program, tmp_path):
    path = program("helper", "mktemp")
    report = work(make_run_dir(Isolation.SANDBOX), "helper", PATH=path, TMPDIR=str(tmp_path / "tools"))
    assert report.exit_code == 0, report.transcript
    assert not Path(report.last_words).exists()


@pytest.mark.parametrize(
    ("spec", "is_preset"),
    [
        (" claude ", True),
        ("claude --model opus", True),
        ("claude --append-system-prompt 'no $5; (be brief)'", True),
        ("codex -c 'model=\"o3\"' -p work", True),
        ("claude -p", False),
        ("claude --print 'Fix it'", False),
        ("codex exec -", False),
        ("gemini --prompt=go", False),
        ("opencode run", False),
        ("aider --message-file x", False),
        ("mini -t x", False),
        ("claude --model $MODEL", False),
        ('claude --model "$MODEL"', False),
        ("claude | tee log", False),
        ("claude --settings ~/mine.json", False),
        ("A=1 claude", False),
        ("claudette", False),
    ],
)
def test_what_is_a_preset(spec, is_preset):
    assert bool(resolve(spec).missing({"PATH": ""})) is is_preset


def test_a_preset_gets_extra_arguments_as_typed(work, make_run_dir, program):
    path = program("claude", 'printf "<%s>" "$@"')
    report = work(make_run_dir(), """claude --model "a b" --name '$(x)'""", PATH=path)
    assert report.transcript.endswith("<--model><a b><--name><$(x)>")


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_that_is_not_installed(work, make_run_dir, name):
    trouble = work(make_run_dir(), name, PATH="").trouble
    assert trouble.kind == "cannot_start"
    assert PRESETS[name].install in trouble.message


@pytest.mark.parametrize("spec", ["", "  ", "claude --model 'opus", "a\0b"])
def test_a_spec_that_cannot_be_used(spec):
    with pytest.raises(InputError):
        resolve(spec)


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (f"API_KEY={KEY} ./bin/helper --key {KEY}", "helper"),
        (f"env 'API_KEY=a {KEY}' timeout 60 npx helper", "helper"),
        (f"KEY=$(echo {KEY}) helper", "sh"),
        (f"aider --api-key {KEY}", "aider"),
        ("cat <<EOF\nit's\nEOF", "cat"),
    ],
)
def test_the_name_holds_no_key(spec, name):
    assert resolve(spec).name == name
    assert KEY not in repr(resolve(spec))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*PRESETS, *" '\"\\$;=#\n", "-p", "中"])).map("".join))
def test_any_spec_is_an_agent_or_a_clear_error(spec):
    try:
        assert 0 < len(resolve(spec).name) <= 40
    except InputError as error:
        assert "agent" in str(error)


def test_who_reports_cost():
    assert [name for name in PRESETS if resolve(name).reports_cost] == ["claude", "aider", "opencode"]
    assert not resolve("./agent.sh").reports_cost
    assert resolve("codex", price=Price(1, 1)).reports_cost


def test_a_script_beside_the_project_is_called_missing_only_where_it_is(work, run_dir, monkeypatch):
    (run_dir.checkout.parent / "agent.sh").write_text('echo "$0: gave up" >&2; exit 1')
    monkeypatch.chdir(run_dir.checkout)
    said = work(run_dir, "sh ../agent.sh").last_words
    assert ("gave up" if run_dir.mounted_at_checkout else "../agent.sh is not in the copy") in said
