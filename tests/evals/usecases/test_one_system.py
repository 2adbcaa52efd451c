"""A run's results are of one version of its system."""

import contextlib
import subprocess

import pytest

from trueloop.core.errors import InputError
from trueloop.evals.run.trials import open_trials
from trueloop.evals.usecases import provenance, suites, system_watch
from trueloop.evals.usecases.evaluate import Evaluator, RunRequest
from trueloop.ledger import Home

from support.model_server import ModelServer, Say
from support.suites import ECHO

BOT = """
    import pathlib
    from helpers import tidy

    def answer(text):
        name = "greeting"
        pathlib.Path(f"prompts/{name}.txt").read_text()
        with open("seen.json", "a") as seen:
            seen.write(text)
        return tidy(text)
"""
FILES = {
    "cases.csv": "id,input,expected\na,x,x\nb,x,x\n",
    "bot.py": BOT,
    "helpers.py": "def tidy(text): return text  # The cases are in cases.csv.",
    "prompts/greeting.txt": "Say {{input}}",
    "seen.json": "",
    "bot.sh": ". ./lib.sh; cat",
    "lib.sh": "RULES=rules.yaml",
    "rules.yaml": "a: 1",
    "outputs.csv": "id,output\na,x\nb,x\n",
    "README.md": "Notes",
    "other.py": "",
}


class Cut(Exception):
    pass


def cut_off(folder, target, suite="suite.yaml"):
    """Leaves a run with its first case done."""

    @contextlib.asynccontextmanager
    async def opener(suite_version, site):
        async with open_trials(suite_version, site) as trials:

            class FirstOnly:
                async def attempt(self, case, number):
                    if case.id != "a":
                        raise Cut
                    return await trials.attempt(case, number)

            yield FirstOnly()

    for name, text in FILES.items():
        folder.write(name, text)
    path = folder.write(suite, {"cases": str(folder.path / "cases.csv"), "target": target, "concurrency": 1})
    with pytest.raises(Cut):
        Evaluator(Home(), path, opener=opener).evaluate(suites.load(path), RunRequest())


def refuses_until_undone(folder, names, suite="suite.yaml"):
    for name in names:
        before = (folder.path / name).read_text()
        folder.write(name, before + "\n")
        with pytest.raises(InputError, match=f"has been edited, in (../)?{name}. Undo"):
            folder.eval(suite, "--resume")
        folder.write(name, before)
    for name in ("README.md", "other.py", "cases.csv", "seen.json"):
        folder.write(name, "edited")
    run = folder.eval(suite, "--resume")
    assert (run["counts"]["passed"], run["notes"], len(Home().ledger.entries())) == (2, [], 1)


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ({"python": "bot:answer"}, ["bot.py", "helpers.py", "prompts/greeting.txt"]),
        ({"command": "sh bot.sh"}, ["bot.sh", "lib.sh", "rules.yaml"]),
        ({"recorded": "outputs.csv"}, ["outputs.csv"]),
    ],
    ids=["function", "command", "recorded"],
)
def test_only_an_edit_of_the_system_stops_a_resume(folder, target, names):
    cut_off(folder, target)
    refuses_until_undone(folder, names)


def test_an_edit_of_a_prompt_file_stops_a_resume(folder):
    with ModelServer(Say("x")) as server:
        cut_off(folder, {"model": {"name": "m", "url": server.url, "prompt_file": "prompts/greeting.txt"}})
        refuses_until_undone(folder, ["prompts/greeting.txt"])


def test_the_system_may_be_elsewhere_in_the_repository(folder, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(folder.path / "src"))
    folder.write("src/shop/__init__.py", "")
    folder.write("src/shop/talk.py", ECHO)
    cut_off(folder, {"python": "shop.talk:answer"}, "evals/suite.yaml")
    refuses_until_undone(folder, ["src/shop/talk.py"], "evals/suite.yaml")


def test_a_run_stored_with_no_digest_of_each_file_is_held_to_its_target(folder, monkeypatch):
    monkeypatch.setattr(system_watch, "files_of", lambda *_: [])
    monkeypatch.setattr(provenance, "target_digest", lambda *_: "another")
    cut_off(folder, {"recorded": "outputs.csv"})
    with pytest.raises(InputError, match=r"edited, in outputs\.csv"):
        folder.eval("--resume")


def test_an_edit_during_a_run_is_said(folder):
    folder.write("bot.sh", "cat; echo >> bot.sh")
    run = folder.suite([{"input": "x", "expected": "x"}], target={"command": "sh bot.sh"}).eval()
    assert run["notes"] == ["bot.sh changed during the run, so its results may be of two versions"]
