"""Keys stay out of branches, reports and exports. Every one here is made up."""

import subprocess
import zipfile
import zlib
from base64 import b64decode
from json import loads

import pytest

from support.project import FIX_BOTH, FIXED_SHOP, SHOP, by_round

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


@pytest.mark.parametrize("give", [from_the_shell, from_a_dotenv, from_an_included_file, from_an_unsaved_edit])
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
