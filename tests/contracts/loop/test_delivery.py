"""What reaches the branch, and what `accept` does to an untidy checkout."""

import contextlib
import sqlite3
import stat

from support.project import FIX_BOTH, FIXED_SHOP, SHOP, SHOP_TESTS, by_round, edit

NOTE = "# my own note\n"


def status(project):
    return project.git("status", "--porcelain")


def changed_on(project, branch):
    return project.git("diff", "--name-only", f"main...{branch}").split()


def test_only_the_agents_edit_and_the_frozen_tests_are_committed(project):
    project.shop({"notes.txt": "first\n", "local.py": "PORT = 1\n", "tests/test_shop.py": ""})
    project.write({"notes.txt": "staged\n", "shop.py": NOTE + SHOP, "added.txt": "new\n"}).git("add", "-A")
    project.git("update-index", "--skip-worktree", "local.py")
    unsaved = {"notes.txt": "scribbles\n", "local.py": "PORT = 2\n", "draft.txt": "mine\n", "tests/.env": "A=1\n"}
    project.write({**unsaved, "shop.py": NOTE + SHOP + NOTE, "tests/test_shop.py": SHOP_TESTS})
    (project.dir / "shop.py").chmod(0o600)
    before = status(project)

    loop = project.loop(f"{FIX_BOTH}; echo 'HOST = 0' >> local.py").json
    assert changed_on(project, loop["branch"]) == ["local.py", "shop.py", "tests/test_shop.py"]
    assert project.git("show", f"{loop['branch']}:shop.py") == FIXED_SHOP
    assert project.run("accept", loop["id"], "--json").json["needs_unsaved"] == []

    assert status(project) == before.replace(" M tests/test_shop.py\n", "")
    assert project.git("diff", "HEAD", loop["branch"]) == ""
    assert project.git("show", "HEAD:local.py") == "PORT = 1\nHOST = 0\n"
    assert (project.read("local.py"), project.git("ls-files", "-v", "local.py")[0]) == ("PORT = 2\nHOST = 0\n", "S")
    assert (project.git("show", ":shop.py"), project.read("shop.py")) == (NOTE + FIXED_SHOP, NOTE + FIXED_SHOP + NOTE)
    assert (project.git("show", ":notes.txt"), project.read("notes.txt")) == ("staged\n", "scribbles\n")
    assert stat.S_IMODE((project.dir / "shop.py").stat().st_mode) == 0o600


def test_a_branch_that_the_loop_began_on_is_not_counted_as_merged(project):
    project.shop().git("switch", "-qc", "feature")
    name = project.commit({"report.py": "TITLE = 1\n"}).loop(FIX_BOTH).json["id"]
    project.git("switch", "-q", "main")
    assert project.run("accept", name).code == 0
    assert (project.git("show", "HEAD:shop.py"), project.git("branch", "--merged")) == (FIXED_SHOP, "* main\n")
    project.git("merge", "--no-edit", "feature")
    assert project.read("report.py") == "TITLE = 1\n"


def test_unsaved_work_that_the_branch_needs_is_named(project):
    project.shop().write({"rates.py": "PER_KILO = 3\n", "idea.txt": "later\n", "more.txt": "later\n"})
    agent = f"{FIX_BOTH}; {edit('3 [*]', 'PER_KILO *')}; echo 'from rates import PER_KILO' >> shop.py"
    loop = project.loop(agent, "--markdown", "../handoff.md").json
    assert (changed_on(project, loop["branch"]), loop["needs_unsaved"]) == (["shop.py"], ["rates.py"])
    assert "only with your unsaved work in `rates.py`" in project.read("../handoff.md")
    assert "rates.py" in project.run("accept", loop["id"]).err
    assert "?? rates.py" in status(project)


def test_an_edit_of_an_untracked_file_arrives_uncommitted(project):
    project.shop({"shop.py": ""}).commit({"shop.py": None}).write({"shop.py": SHOP})
    loop = project.loop(FIX_BOTH).json
    assert (changed_on(project, loop["branch"]), loop["left_out"]) == ([], ["shop.py"])
    assert project.run("accept", loop["id"], "--json").json["uncommitted"] == ["shop.py"]
    assert (project.read("shop.py"), status(project)) == (FIXED_SHOP, "?? shop.py\n")


def test_an_edit_is_committed_once_the_user_has_saved_the_work_under_it(project):
    project.shop({"shop.py": ""}).write({"shop.py": SHOP})
    name = project.loop(FIX_BOTH).json["id"]
    answer = project.commit().run("accept", name, "--json").json
    assert (answer["uncommitted"], answer["needs_unsaved"]) == ([], [])
    assert (project.git("show", "HEAD:shop.py"), status(project)) == (FIXED_SHOP, "")


def test_frozen_tests_that_were_stashed_come_back_with_the_work(project):
    project.shop({"tests/test_shop.py": ""}).write({"tests/test_shop.py": SHOP_TESTS})
    name = project.loop(FIX_BOTH).json["id"]
    project.git("stash", "-q")
    assert project.run("accept", name).code == 0
    assert (project.read("tests/test_shop.py"), status(project)) == (SHOP_TESTS, "")


def test_line_endings_stay_as_git_would_have_them(project):
    project.shop().git("config", "core.autocrlf", "true")
    project.write({"shop.py": None}).git("checkout", "shop.py")
    assert project.run("accept", project.loop(FIX_BOTH).json["id"]).code == 0
    assert (project.dir / "shop.py").read_bytes() == FIXED_SHOP.replace("\n", "\r\n").encode()
    assert (project.git("cat-file", "-s", "HEAD:shop.py"), status(project)) == (f"{len(FIXED_SHOP)}\n", "")


def test_nothing_is_taken_in_during_a_merge(project):
    name = project.shop().loop(FIX_BOTH).json["id"]
    project.git("switch", "-qc", "other")
    project.commit({"other.txt": "1\n"}).git("switch", "-q", "main")
    project.git("merge", "--no-ff", "--no-commit", "other")
    before, answer = project.own_state(), project.run("accept", name)
    assert (answer.code, "middle of a merge" in answer.err, project.own_state()) == (2, True, before)


def test_work_in_doubt_is_taken_only_after_a_waiver(project):
    special = edit("3 [*] weight", "21 if weight == 7 else 0")
    loop = project.shop().loop(by_round(f"{FIX_BOTH}; {special}", "true")).json
    (doubt,) = loop["best"]["reasons"]
    before, refused = project.own_state(), project.run("accept", loop["id"])
    assert (refused.code, doubt["id"] in refused.err, project.own_state()) == (3, True, before)
    project.run("waive", doubt["id"], "--why", "one parcel size only")
    assert project.run("accept", loop["id"]).code == 0
    assert "weight == 7" in project.read("shop.py")


def test_frozen_tests_are_committed_for_a_loop_that_did_not_record_them(project):
    name = project.shop().write({"tests/data.txt": "new\n"}).loop(FIX_BOTH).json["id"]
    with contextlib.closing(sqlite3.connect(project.state / "ledger.db")) as ledger, ledger:
        assert ledger.execute("UPDATE events SET data = json_remove(data, '$.tests') WHERE kind = 'close'").rowcount
    assert (project.run("accept", name).code, status(project)) == (0, "")


def test_a_staged_version_stays_though_it_has_no_line_of_its_own(project):
    staged = SHOP.replace("price + quantity", "0")
    project.shop().write({"shop.py": staged}).git("add", "shop.py")
    assert project.run("accept", project.write({"shop.py": SHOP}).loop(FIX_BOTH).json["id"]).code == 0
    assert (project.git("show", ":shop.py"), project.read("shop.py")) == (staged, FIXED_SHOP)
