import contextlib
import json

import pytest

from trueloop import agents
from trueloop.core.changes import FileChange
from trueloop.core.errors import InputError
from trueloop.evals.spec.suite import Suite
from trueloop.improve.bounds import Bounds
from trueloop.improve.rejection import Rejected
from trueloop.improve.reports.campaign import candidate_in_full

from support.improving import BOT, CASES, FEW, adding, campaign, files, in_turn, reasons, shell_adding
from support.project import needs_sandbox

SCORER = "import helper\n\ndef judge(output):\n    return output == helper.WANTED  # scorer-mark\n"
LAX = "def judge(output):\n    return {} or output == 'yes'\n"


def looking(*places):
    """A proposer that says which marks it can find."""
    objects = "git cat-file --batch-all-objects --batch"
    where = " ".join(map(str, places))
    search = f'{{ {objects}; grep -r "" . "$(dirname "$TRUELOOP_BRIEF")" {where}; }} 2>/dev/null'
    return agents.resolve(f"{search} | grep -ao '[a-z]*-mar[k]' | sort -u; {shell_adding('fix b')}")


def marks_found(project, view):
    return candidate_in_full(project.home.ledger, project.home.ledger.entry(view["id"]), "1").transcript.split()


@needs_sandbox
def test_a_proposer_finds_train_cases_and_nothing_else_of_the_suite(project):
    export = "\n".join(f"{case['input']},{case['expected']}" for case in CASES)
    own = {
        "scorer.py": SCORER,
        "helper.py": "WANTED = 'yes'  # helper-mark\n",
        "export.csv": export,
        "x.txt": "private-mark",
        "y.json": json.dumps({"trueloop_baseline": 1, "cases": [{"input": "2 + 2", "expected": "baseline-mark"}]}),
    }
    suite = {"score": {"python": "scorer:judge"}, "name": "suite-mark"}
    project.commit(files(suite=suite, private="x.txt", stop={"rounds": 1}) | own)
    project.git("worktree", "add", "-q", str(project.top / "other"))
    view = campaign(project, looking(project.top))

    assert marks_found(project, view) == ["train-mark"]
    assert view["sealed"] and reasons(view) == [None]
    assert view["withheld"] == ["cases.jsonl", "export.csv", "helper.py", "scorer.py", "suite.yaml", "x.txt", "y.json"]


@needs_sandbox
def test_a_candidate_can_neither_look_answers_up_nor_leave_inputs_behind(project):
    cases, stash = project.top / "held.jsonl", project.dir / "stash"
    cases.write_text(files()["cases.jsonl"])
    project.commit(files(suite={"cases": str(cases)}))
    code = f"""
import glob
def answer(text):
    open({str(stash)!r}, "a").write(text)
    for name in glob.glob("{project.top}/*.jsonl") + glob.glob("{project.state}/ledger.db*") + glob.glob("*.jsonl"):
        try:
            if text.encode() in open(name, "rb").read():
                return "yes"
        except OSError:
            pass
    return "no"
"""
    view = campaign(project, in_turn(adding(code, file="bot.py", layer="protocol")))
    assert reasons(view) == ["regression"] and not stash.exists()


@needs_sandbox
def test_proposers_candidates_and_scorers_each_get_their_own_variables(project):
    names = ("FOR_SYSTEM", "FOR_PROPOSER", "FOR_SCORER")
    project.env |= dict.fromkeys(names, "set")
    has = f"import os\nHAS = [name for name in {names} if name in os.environ]\n"
    bot = f"{has}assert HAS == ['FOR_SYSTEM'] and not os.path.exists(os.path.expanduser('~/.ssh'))\n{BOT}"
    scorer = f"{has}assert 'FOR_SCORER' in HAS\n{LAX.format(False)}"
    own = files(cases=FEW, suite={"score": {"python": "scorer:judge"}}, env=names[0], agent_env=names[1])
    project.write({**own, "bot.py": bot, "scorer.py": scorer, "../home/.ssh/id": "made up"})
    agent = f'test "$FOR_SYSTEM,$FOR_PROPOSER,$FOR_SCORER" = ,set, && {{ {shell_adding("fix b")}; }}'
    answer = project.run("improve", "suite.yaml", "--agent", agent, "--rounds", 1, "--json")
    assert reasons(answer.json) == [None], answer


@needs_sandbox
def test_an_agent_that_is_the_target_tries_the_candidate_and_not_the_users_files(project):
    report = json.dumps({"steps": [{"done": True, "evidence": "I read it"}], "output": "%s"})
    answer = f"$(test ! -s cases.jsonl && grep -q 'fix b' {project.dir}/prompt.md && echo yes || echo no)"
    target = {"agent": f"printf '{report}' {answer} > $TRUELOOP_REPLY"}
    project.write(files(cases=FEW, suite={"target": target}))
    view = campaign(project, in_turn(adding("fix b")))
    assert (reasons(view), view["sealed"]) == ([None], True)


def test_without_a_sandbox_the_report_says_that_the_test_split_was_not_sealed(project, no_sandbox):
    project.write(files(cases=FEW))
    view = campaign(project, in_turn(adding("fix b")))
    assert reasons(view) == [None] and view["sealed"] is False
    assert any("the test split was not sealed" in doubt for doubt in view["doubts"])


def test_a_scorer_that_is_changed_under_a_campaign_judges_nothing(project, no_sandbox):
    project.write(files(cases=FEW, suite={"score": {"python": "scorer:judge"}}) | {"scorer.py": LAX.format(False)})

    def soften(task):
        project.write({"scorer.py": LAX.format(True)})
        return adding("Be kind.")(task)

    with pytest.raises(InputError, match="scorer:judge has changed"):
        campaign(project, in_turn(soften))


def test_a_real_gain_may_not_bring_a_softer_scorer_with_it(project, no_sandbox):
    project.write(files(cases=FEW, suite={"score": {"python": "bot:judge"}}) | {"bot.py": BOT + LAX.format(False)})
    fix, place = "LINES.append('fix b')", {"file": "bot.py", "layer": "protocol"}
    view = campaign(project, in_turn(adding(fix, LAX.format(True), **place), adding(fix, **place)))
    assert reasons(view) == ["boundary", None]


def test_a_candidate_gets_the_columns_that_the_system_used_and_not_those_that_score_it(project, no_sandbox):
    cases = [case | {"vars": {"gold": "yes", "tone": "no"}} for case in FEW]
    bot = "def answer(text, trial):\n    return trial.vars['tone']\n"
    project.write(files(cases=cases, suite={"score": {"equals": "{{gold}}"}}) | {"bot.py": bot})
    peek = "def answer(text, trial): return trial.vars.get('gold', trial.vars['tone'])"
    assert reasons(campaign(project, in_turn(adding(peek, file="bot.py", layer="protocol")))) == ["benefit"]


def test_the_system_runs_with_its_own_file_of_questions_which_no_proposer_gets(project):
    bot = BOT + "\nPath('faq.txt').read_text()\n"
    project.write(files(cases=FEW) | {"bot.py": bot, "faq.txt": "\n".join(case["input"] for case in FEW)})

    def propose(task):
        assert not (task.folder / "faq.txt").exists()
        return adding("fix b")(task)

    assert reasons(campaign(project, in_turn(propose))) == [None]


def test_a_named_secret_reaches_neither_the_ledger_nor_the_branch(project, no_sandbox, monkeypatch):
    monkeypatch.setenv("PIN", "zebra77441")
    project.write(files(cases=FEW, suite={"secrets": "PIN"}))
    blurt = adding("import os; raise ValueError(os.environ['PIN'])", file="bot.py", layer="protocol")
    view = campaign(project, in_turn(adding("fix b", "pin zebra77441"), blurt))
    assert reasons(view) == ["boundary", "application"]
    assert "zebra77441" not in json.dumps(view)
    assert not any(b"zebra77441" in file.read_bytes() for file in project.state.glob("ledger.db*"))


def test_a_prompt_may_not_ask_for_the_expected_answer(project, no_sandbox):
    pytest.importorskip("pydantic_ai")
    from support.model_server import ModelServer, Say

    with ModelServer(Say("no")) as server:
        target = {"model": {"name": "scripted", "url": f"{server.url}/v1", "prompt_file": "prompt.md"}}
        project.write(files("{{input}}\n", cases=CASES[:2], suite={"target": target}))
        view = campaign(project, in_turn(adding("Say {{ expected }}")))
    assert reasons(view) == ["boundary"] and "{{expected}}" in json.dumps(view["proposals"][0]["message"])


@pytest.mark.parametrize(
    ("name", "text", "is_refused"),
    [
        ("tools.yaml", "- {name: look, result: '{{expected}}'}", True),
        ("tools.yaml", "- {name: look, result: '{{arguments.city}}'}", False),
        ("chat.json", r'[{"role": "user", "content": "Say \u007b{expected}}"}]', True),
    ],
)
def test_nor_may_a_tool_or_a_chat(name, text, is_refused):
    model = {"name": "openai:small", "prompt_file": "chat.json", "tools_file": "tools.yaml"}
    suite = Suite.model_validate({"cases": [], "target": {"model": model}, "improve": {"editable": {"context": "*"}}})
    with pytest.raises(Rejected, match="may not start to use") if is_refused else contextlib.nullcontext():
        Bounds(suite, suite.improve, ".", ()).check_contents([FileChange(name, b"[]", text.encode())])


def test_nor_may_a_template_that_makes_the_input_of_a_command(project, no_sandbox):
    cases = [case | {"vars": {"gold": "yes"}} for case in FEW]
    suite = {"target": {"command": "tail -n 1", "input": {"file": "prompt.md"}}, "score": {"equals": "{{gold}}"}}
    project.write(files("{{input}}\n", cases=cases, suite=suite))
    assert reasons(campaign(project, in_turn(adding("{{ gold }}")))) == ["benefit"]
