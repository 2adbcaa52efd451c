import gc
from pathlib import Path

from trueloop.upkeep.retention import RetentionRule, collect

from support.gate import Gate


def test_an_attachment_lasts_as_long_as_its_verdict_and_none_comes_from_outside(project):
    attachments = ["shot.png", "link.png", str(project.top / "private")]
    test = {"file": "a.js", "titles": ["a"], "status": "failed", "attachments": attachments}
    run = f"cp out.json {{report}}; ln -s {project.top}/private link.png; false"
    files = {"out.json": {"trueloop": "playwright", "tests": [test]}, "shot.png": "old", "../private": "mine"}
    gate = Gate(project.shop(files, checks={"tests": run}))
    gate.freeze()
    views = [gate.check({"shot.png": content}) for content in ("first", "second")]
    first, second = ([Path(file["path"]) for file in view["attachments"]] for view in views)
    assert [file.read_text() for file in (*first, *second)] == ["first", "second"]
    gc.collect()  # The checks above ran in this process, and their ledgers count as in use until they are collected.
    collect(project.home, RetentionRule(days=0, keep=1))
    assert [file.exists() for file in (*first, *second)] == [False, True]
