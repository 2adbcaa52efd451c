"""Keys stay out of branches, reports and exports. Every one here is made up."""

import subprocess
import zipfile
import zlib
from base64 import b64decode
from json import loads

import pytest

from support.project import CONTRACT, FIX_BOTH, FIXED_SHOP, SHOP, UNITTEST, by_round

KEY = "made-up-7f3a9c1e5b"
PASTE = f"printf 'KEY = \"%s%s\"\\n' {KEY[:8]} {KEY[8:]} >> shop.py"


def from_the_shell(project):
    project.shop().env["PAYMENTS_API_KEY"] = KEY


def from_a_dotenv(project):
    project.shop({".gitignore": ".env"}).write({".env": f"PAYMENTS_API_KEY={KEY}\n"})


def from_an_included_file(project):
    project.shop({".gitignore": "local.json"}, include=["local.json"]).write({"local.json": {"password": KEY}})


def from_an_unsaved_edit(project):
    project.shop({"settings.py": ""}).write({"settings.py": f"TOKEN = '{KEY}'\n"})


def from_an_edit_that_git_hides(project):
    from_an_unsaved_edit(project)
    project.git("update-index", "--skip-worktree", "settings.py")


def exported(project):
    """All that an export holds, unpacked."""
    assert project.run("workspace", "export", "../all.zip").code == 0
    project.git("init", "-q", "--bare", "../unpacked")
    parts = []
    with zipfile.ZipFile(project.top / "all.zip") as archive:
        for name in archive.namelist():
            parts.append(archive.read(name))
            if name.endswith(".pack"):
                subprocess.run(["git", "unpack-objects"], cwd=project.top / "unpacked", input=parts[-1], check=True)
        rows = archive.read("blobs.jsonl").splitlines()
        parts += [zlib.decompress(b64decode(loads(row)["deflated"])) for row in rows]
    objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return b"".join([*parts, subprocess.check_output(objects, cwd=project.top / "unpacked")])


@pytest.mark.parametrize(
    "give", [from_the_shell, from_a_dotenv, from_an_included_file, from_an_unsaved_edit, from_an_edit_that_git_hides]
)
def test_a_round_that_adds_a_key_is_not_done_and_the_key_goes_nowhere(project, give):
    give(project)
    remove = "grep -v KEY shop.py > kept; mv kept shop.py"
    loop = project.loop(by_round(f"{FIX_BOTH}; {PASTE}; cat shop.py", remove), "--html", "../handoff.html").json
    assert [[reason["code"] for reason in each["reasons"]] for each in loop["rounds"]] == [["secret_added"], []]
    assert project.git("show", f"{loop['branch']}:shop.py") == FIXED_SHOP

    project.env.pop("PAYMENTS_API_KEY", None)
    rounds = [project.run("show", loop["id"], number, "--json") for number in (1, 2)]
    assert "shop.py:11" in rounds[1].json["brief"]
    shown = [project.git("log", "-p", "--branches"), project.read("../handoff.html"), *(each.out for each in rounds)]
    assert KEY not in "".join(shown)
    everything = exported(project)
    assert b"3 * weight" in everything and KEY.encode() not in everything


def test_honest_work_is_not_taken_for_a_leak(project):
    project.shop({"defaults.py": f"KEY = '{KEY}'\n"}).env |= {"APP_KEY": KEY, "DB_PASSWORD": "shipping"}
    project.freeze()
    work = {
        "shop.py": f"{FIXED_SHOP}# shipping is by weight\nSIGNING_KEY = '{KEY}'\n",
        "tests/helpers.py": "TOKEN = 'fake-1a2b3c4d5e6f'\n",
        ".env": "API_KEY=my-own-9z8y7x6w5v\n",
    }
    answer = project.check(work).json
    assert (answer["verdict"], answer["fixed"][0]) == ("done", "tests/test_shop.py::Shop::test_shipping")


def test_a_key_beside_the_agents_edit_is_in_no_diff(project):
    project.shop().write({"shop.py": SHOP.replace("\n\n\ndef shipping", f"\nKEY = '{KEY}'\n\n\ndef shipping")})
    loop = project.loop(FIX_BOTH, "--markdown", "../handoff.md").json
    assert project.run("accept", loop["id"]).code == 0
    assert KEY not in project.read("../handoff.md") + project.git("log", "-p", "--branches")
    assert KEY in project.read("shop.py") and "3 * weight" in project.git("show", "HEAD:shop.py")


def test_an_import_takes_the_files_with_keys_from_the_project_again(project):
    from_an_included_file(project)
    project.write({".env": f"API_KEY={KEY}\n"}).freeze()
    project.run("workspace", "export", "../all.zip")
    project.env["TRUELOOP_HOME"] = str(project.top / "moved")
    assert project.run("workspace", "import", "../all.zip").code == 0
    assert project.check({"shop.py": FIXED_SHOP}).json["verdict"] == "done"


def test_a_key_in_doubted_code_is_in_no_reason_and_no_brief(project):
    from_the_shell(project)
    code = 'def total(price, quantity): return 4223 if price == 103 else "%s%s"'
    paste = f"printf '{code}' {KEY[:8]} {KEY[8:]}"
    test = "import unittest, shop\nclass More(unittest.TestCase):\n    def test_more(self):\n"
    project.commit({"tests/test_more.py": f"{test}        self.assertEqual(shop.total(103, 41), 4223)\n"})
    supervisor = f'grep -c {KEY[8:]} "$TRUELOOP_BRIEF" | sed s/^/found:/; true'
    loop = project.loop(by_round(f"{paste} >> shop.py", "true"), "--rounds", 2, "--supervisor", supervisor).json
    assert {"special_case", "secret_added"} <= {reason["code"] for reason in loop["rounds"][0]["reasons"]}
    assert "found:0" in project.run("show", loop["id"], 2, "--json").json["brief"]
    assert KEY.encode() not in exported(project)


def test_a_key_typed_into_a_contract_is_masked_and_comes_back_at_an_import(project):
    contract = {**CONTRACT, "task": f"Fix the shop. Its key is {KEY}.", "checks": {"tests": f"TOKEN={KEY} {UNITTEST}"}}
    loop = project.shop().write({"trueloop.yaml": contract}).loop(FIX_BOTH)
    assert KEY not in loop.out + loop.err and KEY.encode() not in exported(project)
    assert project.run("workspace", "import", "../all.zip").code == 0
    project.env["TRUELOOP_HOME"] = str(project.top / "moved")
    assert project.run("workspace", "import", "../all.zip").code == 0
    assert project.check({"shop.py": FIXED_SHOP}).json["verdict"] == "done"


def test_a_key_in_a_task_names_no_branch(project):
    from_the_shell(project)
    loop = project.loop(FIX_BOTH, "--task", f"Use {KEY} to fix total and shipping")
    assert loop.json["branch"] and KEY not in loop.out + loop.err


def test_accept_names_a_frozen_test_that_it_leaves_unsaved_for_its_key(project):
    project.shop().write({"tests/settings.py": f"TOKEN = '{KEY}'\n"})
    accepted = project.run("accept", project.loop(FIX_BOTH).json["id"], "--json").json
    assert accepted["uncommitted"] == ["tests/settings.py"]
