import os
import subprocess
import zipfile

import pytest

from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.improve.usecases import promotion
from trueloop.ledger import Busy, EventKind, Home, KeyStore
from trueloop.ledger.transfer import TABLES, Transfer
from trueloop.upkeep import archives, retention
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.work_copies import WorkCopies

from support import improving
from support.postgres import database, postgres  # noqa: F401
from support.project import FIX_BOTH, FIX_TOTAL

NOTHING_OLD = retention.RetentionRule(days=0, keep=1)


def finished(ledger, log, kind="run", state="passed", **data):
    entry = ledger.begin(kind, "/shop", "suite.yaml", {"log": ledger.put_blob(log), **data})
    ledger.record(entry.id, [Result("案例\n1", Status.PASSED, 1, output="a\0b")])
    ledger.write(entry.id, EventKind("note", str), "done")
    ledger.set_state(entry.id, state)
    return entry


def everything(ledger):
    return {table: list(Transfer(ledger).rows(table)) for table in TABLES}


def test_old_work_goes_unless_something_needs_it(tmp_path, database):  # noqa: F811
    home = Home(tmp_path / "state", database)
    ledger, team = home.ledger, home.ledger.within("team")
    old, frozen, cited = (finished(ledger, text) for text in (b"old", b"frozen", b"cited"))
    ledger.add_version("contract", "/shop", "trueloop.yaml", {"baseline": frozen.id})
    finished(ledger, b"cut", state="running")
    finished(ledger, b"last", rescored=cited.id)
    superseded, *_ = (finished(ledger, b"loop", "loop", state) for state in ("stalled", "stalled", "done"))
    finished(team, b"old"), finished(team, b"new")
    theirs, before = everything(team), everything(ledger)

    assert retention.collect(home, retention.RetentionRule(days=1, keep=1)).entries == []
    assert retention.collect(home, NOTHING_OLD, dry_run=True).entries == [superseded.id, old.id]
    assert everything(ledger) == before
    assert retention.collect(home, NOTHING_OLD).blobs == 1
    assert not ledger.has_blob(old.data["log"])
    assert (len(ledger.entries()), ledger.extent(old.id)) == (6, (0, 0))
    assert all(ledger.blob(entry.data["log"]) for entry in ledger.entries())
    assert everything(team) == theirs


def test_nothing_is_cleared_beside_another_command(tmp_path):
    other = Home(tmp_path)
    digest = other.ledger.put_blob(b"about to be named")
    with pytest.raises(Busy, match="another trueloop command"):
        retention.collect(Home(tmp_path), NOTHING_OLD)
    assert other.ledger.has_blob(digest)


def test_a_loop_resumes_after_gc_and_a_move_to_another_state_folder(project):
    assert project.shop().loop(FIX_TOTAL, "--rounds", "1").json["outcome"] == "out_of_rounds"
    home = project.write({"litter": "x"}).home
    work_copies = WorkCopies(home, Checkout(project.dir))
    stray = work_copies.snapshot()
    retention.collect(home, NOTHING_OLD)
    assert not work_copies.store.has(stray)
    assert project.write({"litter": None}).run("workspace", "export", "../work.zip").code == 0
    project.env["TRUELOOP_HOME"] = str(project.top / "elsewhere")
    assert project.run("workspace", "import", "../work.zip").code == 0
    resumed = project.loop(FIX_BOTH, "--resume", "--rounds", "3").json
    assert (resumed["outcome"], len(resumed["rounds"])) == ("done", 2)


def test_a_promotion_is_taken_back_after_gc(project):
    view = improving.campaign(project.commit(improving.files()), improving.in_turn(improving.adding("fix all")))
    home = Home(project.top / "moved")
    archives.export(project.home, "", project.top / "work.zip")
    archives.restore(home, project.top / "work.zip")
    promotion.promote(home, home.ledger.entry(view["id"]))
    retention.collect(home, NOTHING_OLD)
    promotion.rollback(home, home.ledger.entry(view["id"]))
    assert project.read("prompt.md") == "Answer well.\n"


def test_a_workspace_moves_whole_and_alone_and_only_once(tmp_path, database):  # noqa: F811
    here, there, file = Home(tmp_path / "here"), Home(tmp_path / "there", database), tmp_path / "team.zip"
    for name in ("team", "TEAM", ""):
        ledger = here.ledger.within(name)
        ledger.begin("run", "/shop", "round", {}, parent=finished(ledger, name.encode()).id)
        ledger.add_version("cases", "/shop", "", {"of": name})
        KeyStore(ledger.database).note(name, "key", "report", "x")
    assert archives.export(here, "team", file).rows == {**dict.fromkeys(TABLES, 1), "entries": 2}
    for _ in range(2):
        archives.restore(there, file, "shop")
        assert everything(there.ledger.within("shop")) == everything(here.ledger.within("team"))
    assert not any(everything(there.ledger).values())


def test_an_import_that_cannot_be_whole_changes_nothing(tmp_path):
    here, there, file = Home(tmp_path / "here"), Home(tmp_path / "there"), tmp_path / "work.zip"
    finished(here.ledger, b"log")
    for home in (here, there):
        home.ledger.add_version("suite", "/shop", "suite.yaml", {"of": home.path.name})
    archives.export(here, "", file)
    with pytest.raises(InputError, match="another version 1 of the suite"):
        archives.restore(there, file)
    with zipfile.ZipFile(file) as whole, zipfile.ZipFile(tmp_path / "torn.zip", "w") as torn:
        for name in whole.namelist():
            torn.writestr(name, whole.read(name)[: -9 if name == "results.jsonl" else None])
    with pytest.raises(InputError, match="no whole export"):
        archives.restore(there, tmp_path / "torn.zip")
    assert there.ledger.entries() == []


@pytest.mark.skipif(os.uname().sysname == "Darwin", reason="its bash is too old for completion")
def test_bash_completes_an_option(project):
    script = """eval "$(trueloop completion bash)"; COMP_WORDS=(trueloop eval --clu); COMP_CWORD=2
    _trueloop_completion trueloop; echo "${COMPREPLY[@]}" """
    assert subprocess.check_output(["bash", "-c", script], env=project.env, text=True) == "--cluster\n"
