import csv
import json
import re
import sqlite3
import subprocess
import zipfile
import zlib
from xml.etree import ElementTree

import openpyxl
import pytest

from trueloop.core.errors import InputError

from support.suites import ECHO, echoes, recorded

EVERY_FORMAT = ("--junit", "out/r.xml", "--markdown", "out/r.md", "--html", "out/r.html", "--csv", "out/r.csv")
ODD = ["=1+1", "@SUM(A1)", "+cmd", "<script>alert(1)</script>", "a|b\n# c", "\x1b[31m\x00]]>", "-5", "007", "九十天"]


def commit_all():
    who = "-c user.name=T -c user.email=t@example.com"
    subprocess.run(f"git init -q && git add . && git {who} commit -qm Start", shell=True, check=True)


def test_text_stays_text_in_every_format(folder):
    cases = [
        {"id": f"c{n}", "input": text, "expected": "x", "output": text, "family": text[:8]}
        for n, text in enumerate(ODD)
    ]
    cases[5]["family"] = "odd"
    run = folder.suite(cases).eval(*EVERY_FORMAT, "--xlsx", "out/r.xlsx")
    out = folder.path / "out"
    with (out / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        outputs = [row["output"] for row in csv.DictReader(file)]
    assert outputs[:3] + outputs[6:] == ["'=1+1", "'@SUM(A1)", "'+cmd", "-5", "007", "九十天"]
    cells = openpyxl.load_workbook(out / "r.xlsx")["results"]["J"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert (cells[1].value, cells[8].value) == ("=1+1", "007")
    assert len(ElementTree.parse(out / "r.xml").findall(".//failure")) == len(ODD)
    assert "<script" not in (out / "r.html").read_text()
    assert not re.search(r"(?<!\\)<script|\n# c", (out / "r.md").read_text())
    assert "\x1b" not in folder.printed("show", run["id"], "c5")


def test_an_experiment_folder_has_everything_and_is_never_overwritten(folder):
    folder.suite(echoes("a", "b"), ECHO)
    commit_all()
    folder.write("bot.py", "def answer(text):\n    return 'a'\n")
    run = folder.eval("--experiment", "out", "--label", "v2/../x")
    made = folder.path / run["files"]["experiment"]
    assert re.fullmatch(r"v2-\.\.-x_all_\d{8}-\d{6}", made.name)
    assert sorted(file.name for file in made.iterdir()) == [
        *("analysis_report.md", "code.diff", "config.json", "detail.txt", "evaluation_results.json"),
        *("evaluation_results.xlsx", "metric.txt", "report.html"),
    ]
    assert "+    return 'a'" in (made / "code.diff").read_text()
    assert "score: 0.500" in (made / "metric.txt").read_text()
    assert json.loads((made / "evaluation_results.json").read_text())["cases"][1]["status"] == "failed"
    assert folder.json("export", run["id"], "--experiment", "out")["files"]["experiment"] == f"out/{made.name}-2"


def test_a_report_that_cannot_be_written_loses_no_run(folder):
    with pytest.raises(InputError, match=r"the run is kept, and `trueloop export run-"):
        folder.suite(recorded(True)).eval("--csv", "suite.yaml/r.csv")
    assert folder.json("list")["items"][0]["state"] == "passed"


def everything_kept(folder):
    with sqlite3.connect(folder.state / "ledger.db") as ledger:
        tables = [name for (name,) in ledger.execute("select name from sqlite_master where type = 'table'")]
        cells = [cell for table in tables for row in ledger.execute(f"select * from {table}") for cell in row]
    kept = [zlib.decompress(cell) if isinstance(cell, bytes) else str(cell).encode() for cell in cells]
    for file in (folder.path / "out").rglob("*.*"):
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as book:
                kept += map(book.read, book.namelist())
        else:
            kept.append(file.read_bytes())
    return b"".join(kept).decode(errors="replace")


def test_no_part_of_a_secret_reaches_the_ledger_or_an_export(folder, monkeypatch):
    secret = "Zq7Xw9Kj2Vb4/Nm6Pl8Rt1Yh3Gf5"
    monkeypatch.setenv("DOOR", secret)
    bot = """
        import os, urllib.parse

        def answer(text, trial):
            key = os.environ["DOOR"]
            if text == "raise":
                raise ValueError(key)
            if text == "flood":
                print(key + "." * 19_985)
            trial.tool("open", {key: urllib.parse.quote(key, safe="")})
            return "." * 55 + key + "." * 200 + key + "." * 55 if text == "long" else text
    """
    cases = [*echoes("raise", "flood", "long", secret), {"id": secret, "input": "a", "expected": "a", "family": secret}]
    folder.suite(cases, bot, secrets=["DOOR"])
    commit_all()
    folder.write("bot.py", (folder.path / "bot.py").read_text() + f"# {secret}\n")
    run = folder.eval(*EVERY_FORMAT, "--experiment", "out")
    assert run["counts"] == {"passed": 3, "partial": 0, "failed": 1, "error": 1}
    kept = everything_kept(folder)
    assert "[secret]" in kept
    assert not [secret[at : at + 6] for at in range(len(secret) - 5) if secret[at : at + 6] in kept]
