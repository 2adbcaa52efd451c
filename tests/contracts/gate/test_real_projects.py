"""Projects as they really are, with the sandbox and without."""

import shutil
import sys
import sysconfig
import venv

import pytest

from support.postgres import postgres  # noqa: F401
from support.project import CONTRACT, FIX_BOTH, FIXED_SHOP, SHOP, SHOP_TESTS, UNITTEST, by_round, edit

both_ways = pytest.mark.parametrize("sandbox", ["on", "off"])
TESTS = {"tests/__init__.py": "", "tests/test_shop.py": SHOP_TESTS}


@both_ways
def test_an_editable_install_tests_the_snapshot_and_not_the_checkout(project, sandbox):
    project.env["TRUELOOP_SANDBOX"] = sandbox
    venv.create(project.dir / ".venv", symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": project.dir / ".venv"})
    project.write({f"{packages}/shop.pth": f"{project.dir}/src\n"})
    contract = {**CONTRACT, "checks": {"tests": f".venv/bin/{UNITTEST}"}}
    project.commit({**TESTS, "src/shop.py": SHOP, ".gitignore": ".venv/\n", "trueloop.yaml": contract})
    answer = project.loop(f"cd src; {FIX_BOTH}")
    assert (answer.json["outcome"], project.read("src/shop.py")) == ("done", SHOP)
    assert project.git("diff", "--name-only", "main", answer.json["branch"]) == "src/shop.py\n"


def test_one_package_of_a_monorepo(project):
    files = {**TESTS, "shop.py": SHOP}
    project.commit({f"packages/{package}/{name}": text for name, text in files.items() for package in ("a", "b")})
    assert project.run("init", cwd="packages/a").code == 0
    answer = project.run("loop", "--agent", FIX_BOTH, "--json", cwd="packages/a")
    assert project.git("show", f"{answer.json['branch']}:packages/a/shop.py") == FIXED_SHOP
    assert answer.json["outcome"] == "done"


def test_work_inside_a_submodule_is_delivered_and_merged(project):
    project.commit({"../library/shop.py": SHOP}, cwd="../library")
    project.shop({"shop.py": "from library.shop import *\n"}).git("submodule", "add", "../library", "library")
    answer = project.commit().loop(f"cd library; {FIX_BOTH}")
    assert (answer.json["outcome"], project.read("library/shop.py")) == ("done", SHOP)
    assert project.run("accept", answer.json["id"]).code == 0
    assert (project.read("library/shop.py"), project.git("status", "--porcelain")) == (FIXED_SHOP, "")


@both_ways
def test_tests_that_use_a_database_on_the_host(project, postgres, sandbox):  # noqa: F811
    query = "    with psycopg.connect(os.environ['DATABASE_URL']) as db:\n"
    query += "        return db.execute('select %s::int * 2', [weight]).fetchone()[0]"
    source = "import os, psycopg\n" + FIXED_SHOP.replace("    return 3 * weight", query)
    project.env |= {"DATABASE_URL": postgres.fresh(), "TRUELOOP_SANDBOX": sandbox}
    project.shop({"shop.py": source}, env=["DATABASE_URL"]).freeze()
    assert project.check({"shop.py": source.replace("* 2", "* 3")}).code == 0
    project.env["DATABASE_URL"] = f"postgresql:///none?host={project.top}/nothing-here"
    answer = project.check()
    assert (answer.code, "something is down" in answer.err) == (4, True)


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
def test_a_go_project_gets_the_experiments(project):
    source = "package m\n\nfunc Double(n int) int { return n }\n"
    test = 'package m\n\nimport "testing"\n\n'
    test += 'func TestDouble(t *testing.T) {\n\tif Double(4) != 8 {\n\t\tt.Fatal("no")\n\t}\n}\n'
    project.commit({"go.mod": "module example.com/m\n\ngo 1.19\n", "m.go": source, "m_test.go": test}).run("init")
    assert project.freeze().json["failing"] == ["example.com/m::TestDouble"]
    skip_all = 'package m\n\nimport ("os"; "testing")\n\nfunc TestMain(m *testing.M) { os.Exit(0) }\n'
    assert project.check({"main_test.go": skip_all}).code == 1
    assert project.check({"main_test.go": None, "m.go": source.replace("return n", "return 2 * n")}).code == 0


def test_a_slow_suite_tries_the_last_failures_first_and_everything_before_done(project):
    slow = "\n    def test_slow(self):\n        __import__('time').sleep(10)\n"
    check = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest --junitxml={report}"
    project.shop({"tests/test_shop.py": SHOP_TESTS + slow}, checks={"tests": check}, stop={"rounds": 2})
    answer = project.loop(by_round("true", f"{FIX_BOTH}; {edit('name.title()', 'name')}"))
    first, second = answer.json["rounds"]
    assert any("ran only the tests that failed" in note for note in first["notes"])
    assert second["failing"] == ["tests/test_shop.py::Shop::test_label"]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_criterion_may_cite_a_file_although_the_report_names_none(project):
    test = "require('node:test').test('{}', () => require('node:assert').ok(require('../shop.js').{}))"
    files = {"test/coupon.test.js": test.format("takes it off", "a"), "test/tax.test.js": test.format("adds it", "b")}
    contract = {
        **CONTRACT,
        "checks": {"tests": "node --test --test-reporter=junit --test-reporter-destination={report}"},
        "protect": ["test/**"],
        "criteria": [{"text": name, "tests": f"{name}.test.js"} for name in ("coupon", "tax")],
    }
    project.commit({**files, "shop.js": "exports.a = true", "trueloop.yaml": contract}).freeze()
    assert [proof["state"] for proof in project.check().json["criteria"]] == ["met", "unmet"]


PYTEST = {"tests": f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest --junitxml={{report}}"}
WRONG, RIGHT = "def double(n):\n    return min(2 * n, 4)\n", "def double(n):\n    return 2 * n\n"


def frozen_with_pytest(project, files):
    contract = {"task": "Mend it.", "checks": PYTEST, "protect": ["/tests/"], "baseline_runs": 2}
    project.commit({"calc.py": WRONG, "trueloop.yaml": contract, **files}).freeze()


def test_a_new_row_may_renumber_the_cases_after_it(project):
    test = "import pytest\nfrom calc import double\n\n"
    test += "@pytest.mark.parametrize('args, want', [([1], 2), ([2], 4), ([3], 6)])\n"
    test += "def test_double(args, want):\n    assert double(*args) == want\n"
    frozen_with_pytest(project, {"tests/test_calc.py": test})
    assert project.check({"tests/test_calc.py": test.replace("[([1]", "[([0], 0), ([1]")}).code == 1
    assert project.check({"calc.py": RIGHT}).code == 0


def test_a_failing_doctest_cannot_be_edited_into_passing(project):
    readme = "Use:\n\n>>> from calc import double\n>>> double(3)\n6\n"
    source = WRONG + '\ndef four(n):\n    """\n    >>> n = 1\n    >>> four(n)\n    4\n    """\n    return 2 * n\n'
    settings = "[pytest]\naddopts = --doctest-modules --doctest-glob=*.rst\n"
    frozen_with_pytest(project, {"README.rst": readme, "calc.py": source, "pytest.ini": settings})
    answer = project.check({"README.rst": readme.replace("6", "4"), "calc.py": source.replace("n = 1", "n = 2")})
    assert {reason["code"] for reason in answer.json["reasons"]} == {"needs_machinery", "inline_test_changed"}
    mended = source.replace("return 2 * n", "return 4 * n").replace(WRONG, RIGHT)
    assert project.check({"README.rst": f"{readme}>>> double(0)\n0\n", "calc.py": mended}).code == 0


def test_a_version_file_is_included_and_other_ignored_files_are_named(project):
    imports = "import _version, tables\n"
    files = {".gitignore": "_version.py\ntables.py\n*.so\n", "pyproject.toml": '[x]\nversion-file = "_version.py"\n'}
    project.commit({**TESTS, **files, "shop.py": imports + SHOP, "_version.py": "", "tables.py": "", "fast.so": ""})
    assert project.run("init").code == 0
    compiled, missed = (text for text in project.freeze().json["warnings"] if text.startswith("git ignores"))
    assert "fast.so" in compiled and missed.startswith("git ignores tables.py,")
    project.env |= {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
    notes = project.check({"shop.py": "import new_package", "requirements.txt": "new_package"}).json["notes"]
    assert any(note.startswith("the new dependencies could not be installed") for note in notes)


def test_pytest_is_not_chosen_where_it_is_neither_installed_nor_needed(project):
    venv.create(project.dir / ".venv", symlinks=True)
    project.commit({**TESTS, "shop.py": SHOP, "tox.ini": "[testenv]\ndeps = pytest\n", ".gitignore": ".venv\n"})
    project.run("init")
    assert "-m unittest" in project.read("trueloop.yaml")
