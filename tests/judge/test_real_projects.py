"""Projects as they really are, with the sandbox and without."""

import shutil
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
