"""What checks get of the user's history, and snapshots of commits in which the unchanged is unchanged."""

import shutil
import subprocess

import pytest

from trueloop.runtime import process
from trueloop.workcopy.git import Checkout, committed
from trueloop.workcopy.sandbox import Access
from trueloop.workcopy.work_copies import WorkCopies

from support.gate import DONE, Gate
from support.project import FIXED_SHOP, SHOP_TESTS, UNITTEST, needs_sandbox

EVERYTHING = "git cat-file --batch-all-objects --batch"


def copies(project):
    return WorkCopies(project.home, Checkout.around(project.dir))


def in_a_check(project, command, base="HEAD", hidden=None, **access):
    work_copies = copies(project)
    history = work_copies.history(work_copies.checkout.commit(base), hidden or {})
    with work_copies.copy("checks") as copy:
        copy.move_to(work_copies.snapshot(), history=history)
        run_dir = work_copies.run_dir(copy, access=Access(**access))
        return run_dir.run(process.shell(command), env=project.env, timeout=60, merge=True).stdout


def changed(project, base="HEAD"):
    work_copies = copies(project)
    store = work_copies.store
    edits = store.edits(work_copies.snapshot_of(base), work_copies.snapshot())
    return {change.path: change.before for change in store.changes(edits)}


def test_checks_get_the_history_up_to_the_base_and_the_work_as_one_commit(project):
    project.commit({"a": "first\n"}).git("tag", "-am", "Release", "v1.0")
    assert in_a_check(project, "git describe --dirty; git status --short") == "v1.0\n"
    project.commit({"a": "second\n"}).commit({"a": "from the future\n"}).git("tag", "v2.0")
    project.write({"a": "work\n"})
    assert "future" in in_a_check(project, "git show v2.0:a")

    seen = in_a_check(project, "git describe --dirty; git tag; git show v1.0:a main:a HEAD:a; git fsck", "HEAD~1")
    assert seen.startswith("v1.0-2-g")
    assert seen.splitlines()[1:5] == ["v1.0", "first", "second", "work"]
    assert "missing" not in seen
    assert "future" not in in_a_check(project, EVERYTHING, "HEAD~1")


def test_a_later_base_builds_on_the_packs_of_an_earlier_one(project):
    for text in ("first", "second"):
        project.commit({"a": f"{text}\n"})
        assert in_a_check(project, "git log -p | grep -c '^+first'") == "1\n"
    packs = list(project.state.glob("projects/*/copies/history-*/objects/pack/*.pack"))
    assert (len(packs), len({pack.stat().st_ino for pack in packs})) == (3, 2)


def test_no_version_of_a_hidden_test_is_in_the_history(project):
    project.commit(
        {"a": "code\n", "tests/test_x.py": "answer 1\n", "old/test_y.py": "answer 2\n", "z.py": "answer 3\n"}
    )
    project.commit({"z.py": "answer 4\n"})
    project.commit({"a": "new\n", "tests/test_x.py": None, "old/test_y.py": None, "z.py": None})
    assert "answer" in in_a_check(project, EVERYTHING)
    hidden = {"tests/test_x.py": b"answer 5\n", "tests/test_y.py": b"answer 6\n", "tests/test_z.py": b"answer 4\n"}
    seen = in_a_check(project, EVERYTHING, hidden=hidden)
    assert "code" in seen
    assert "answer" not in seen


@pytest.mark.parametrize(("option", "commits"), [("--depth=1", 1), ("--filter=blob:none", 2), ("--filter=tree:0", 2)])
def test_a_clone_that_lacks_some_history_gives_what_it_has_and_is_not_changed(project, option, commits):
    project.commit({"a": "first\n"}).commit({"a": "second\n"}).git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", option, project.dir.as_uri(), project.top / "clone")
    project.dir = project.top / "clone"
    before = set(project.dir.rglob("*"))
    assert in_a_check(project, "git rev-list --count HEAD; git show HEAD:a") == f"{commits}\nsecond\n"
    assert set(project.dir.rglob("*")) == before


@needs_sandbox
def test_a_linked_work_tree_shows_nothing_of_the_main_repositorys_history(project):
    main = project.commit({"a": "first\n"}).dir
    project.git("worktree", "add", "-q", project.top / "linked")
    project.commit({"a": "from the future\n"}).commit({"a": "third\n"})
    project.dir = project.top / "linked"
    seen = in_a_check(project, f"{EVERYTHING}; cd {main}; cat a; {EVERYTHING}", read=(main,))
    assert "first" in seen
    assert "third" in seen  # Its files were granted.
    assert "future" not in seen


def test_a_check_that_reads_a_tag_passes_when_frozen_and_in_a_pull_request(project):
    project.shop(checks={"tests": f"git describe --tags | grep -q ^v1 && {UNITTEST}"}).git("tag", "v1")
    gate = Gate(project)
    gate.freeze()
    project.git("switch", "-qc", "change")
    project.commit({"shop.py": FIXED_SHOP}).git("tag", "v2")
    assert gate.outcome() == gate.outcome(base="main") == DONE


@pytest.mark.parametrize(("setting", "ending"), [("true", b"\n"), ("true", b"\r\n"), ("input", b"\r\n")])
def test_line_endings_that_git_converts_are_no_change(project, setting, ending):
    project.commit({"seed": ""}).git("config", "core.autocrlf", setting)
    project.commit({"same": b"a" + ending, "edited": b"a" + ending}).write({"edited": b"b" + ending})
    assert changed(project) == {"edited": b"a" + ending}


def test_what_git_would_commit_or_was_told_to_overlook_is_a_change(project):
    project.commit({"endings": "a\n", "assumed": "a\n", "gone": "a\n", "folder/file": "a\n"})
    project.git("update-index", "--assume-unchanged", "assumed")
    shutil.rmtree(project.dir / "folder")
    project.write({"endings": "a\r\n", "assumed": "b\n", "gone": None, "new": "", "folder": ""})
    old = dict.fromkeys(("endings", "assumed", "gone", "folder/file"), b"a\n")
    assert changed(project) == {**old, "new": None, "folder": None}


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_pointers_that_were_never_fetched_stay_pointers(project):
    (project.top / "tools/bin/git-lfs").symlink_to(shutil.which("git-lfs"))
    project.commit({".gitattributes": "*.bin filter=lfs -text\n"}).git("lfs", "install", "--local")
    project.commit({"same.bin": "large", "edited.bin": "old"}).commit({"edited.bin": "new"})
    assert changed(project, "HEAD~1") == {"edited.bin": b"old"}
    project.write({"same.bin": None, "edited.bin": None})
    subprocess.run(
        ["git", "checkout", "."], cwd=project.dir, env={**project.env, "GIT_LFS_SKIP_SMUDGE": "1"}, check=True
    )
    assert changed(project, "HEAD~1") == {"edited.bin": project.git("show", "HEAD~1:edited.bin").encode()}


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_deletes_nothing_and_hides_no_committed_edit(project, index):
    bill = SHOP_TESTS.replace("(7), 21", "(8), 24")  # No check runs it, and its tests have namesakes that do run.
    other = {"billing/tests/test_bill.py": bill, "billing/bill.py": ""}
    project.shop(other, protect=["**/tests/**"]).git("branch", "change")
    project.commit({"billing/bill.py": "x = 1\n", "billing/new.py": ""}).git("switch", "-q", "change")
    project.commit({"shop.py": FIXED_SHOP}).git("sparse-checkout", "set", index, "tests")
    assert changed(project, "main").keys() == {"shop.py"}
    assert Gate(project).outcome(base="main") == DONE

    project.git("sparse-checkout", "disable")
    project.commit({"billing/tests/test_bill.py": bill.replace("24", "0")})
    project.git("sparse-checkout", "set", index, "tests")
    assert Gate(project).outcome(base="main") == ("review", {"protected_changed"})


def test_what_git_alone_has_done_since_a_freeze_is_no_change(project):
    project.commit({"kept/a": "a\n", "kept/b": "b\n", "left/c": "c\n"}).git("config", "core.autocrlf", "true")
    work_copies = copies(project)
    checkout, store, frozen = work_copies.checkout, work_copies.store, work_copies.snapshot()
    project.git("sparse-checkout", "set", "kept")
    project.write({"kept/a": "a\r\n", "kept/b": "edited\r\n"})
    now = committed.with_unchanged_from(checkout, store, frozen, "HEAD", work_copies.snapshot())
    assert [edit.path for edit in store.edits(frozen, now)] == ["kept/b"]


def test_a_submodule_is_compared_with_the_commit_that_the_base_pins(project):
    project.commit({"../library/same": "a\n", "../library/moved": "old\n"}, cwd="../library")
    project.commit({"a": ""}).git("submodule", "add", "-q", project.top / "library", "library")
    project.commit().commit({"library/moved": "new\n"}, cwd="library")
    assert changed(project) == {"library/moved": b"old\n"}


@pytest.mark.parametrize("packed", [False, True])
def test_a_copys_repository_has_no_other_snapshot_though_the_copy_once_held_it(project, packed):
    work_copies = copies(project.commit({"a": "first\n"}))
    start = work_copies.snapshot()
    project.write({"test_more.py": "hidden later\n", "b": "a file, and then a folder"})
    store = work_copies.store
    other = store.write(work_copies.snapshot(), {"b/c/d": b"in a child of that snapshot"})
    if packed:
        store.prune({start, other}, days=0)
    with work_copies.copy("checks") as copy:
        for snapshot in (other, start):
            copy.move_to(snapshot)
            command = process.shell(f"git fsck --no-dangling 2>&1 && {EVERYTHING} && git show HEAD:a")
            seen = work_copies.run_dir(copy).run(command, env=project.env, timeout=60)
            assert (seen.code, "hidden later" in seen.stdout) == (0, snapshot == other)
