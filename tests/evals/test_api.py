import asyncio
import subprocess
import sys

import pytest

import trueloop

from support.suites import ECHO, echoes

pytestmark = pytest.mark.slow


def shout(text):
    return text.upper()


def same_letters(output, expected):
    return output.lower() == expected.lower()


def test_functions_are_evaluated_rescored_and_compared(folder):
    first = trueloop.evaluate(cases=iter(echoes("A", *"bcdefghi")), target=shout)
    assert (bool(first), first.counts["failed"], first.cases[1]["output"]) == (False, 8, "B")
    with pytest.raises(AssertionError, match='failed c1: equals: expected "b", got "B"'):
        first.assert_passed()
    assert trueloop.rescore(first, score=same_letters)
    second = trueloop.evaluate(cases=echoes("A", *"bcdefghi"), target={"command": "cat"})
    second.assert_passed()
    assert trueloop.compare(first, second.id)["verdict"] == "better"
    trueloop.Run(first.id).save("report.xml")
    assert 'failures="8"' in (folder.path / "report.xml").read_text()


def test_a_files_keys_can_be_replaced_even_inside_an_event_loop(folder):
    async def inside():
        return trueloop.evaluate("suite.yaml", target=shout, min_score=0.5)

    folder.suite(echoes("a", "B"), ECHO)
    run = asyncio.run(inside())
    assert (run.score, run.passed) == (0.5, True)


def test_what_a_worker_cannot_import_is_refused(folder):
    with pytest.raises(trueloop.InputError, match="at the top level of a file"):
        trueloop.evaluate(cases=echoes("a"), target=lambda text: text)
    with pytest.raises(trueloop.InputError, match="did you mean 'repeats'"):
        trueloop.evaluate(cases=echoes("a"), target=shout, repeat=2)


def test_a_script_without_a_main_guard_is_told_so_and_does_not_recurse(folder):
    folder.write("script.py", f"import trueloop\n{ECHO}trueloop.evaluate(cases={echoes('a')}, target=answer)")
    assert "under `if __name__" in subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stderr


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, trueloop; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert all(getattr(trueloop, name) for name in trueloop.__all__)
