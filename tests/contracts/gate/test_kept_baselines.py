"""The base's baseline is measured once, and again after anything that could change it."""

from support.gate import Gate
from support.project import FIXED_SHOP, SHOP_TESTS


def measures_again(project, **options):
    before = project.home.ledger.count(kind="freeze")
    assert Gate(project).outcome(base="main", **options) == ("not_done", {"tests_failed"})
    return project.home.ledger.count(kind="freeze") > before


def test_the_baseline_is_kept_until_something_could_change_it(project):
    data = project.top / "data.txt"
    data.write_text("1")
    files = {".gitignore": "node_modules\n", "node_modules/a/index.js": ""}
    project.shop(files, env=["MODE"], sandbox={"read": [str(data)]}).git("switch", "-qc", "change")
    project.env["MODE"] = "a"
    assert measures_again(project)
    assert not measures_again(project.commit({"notes.txt": "The work goes on."}))

    def move_the_base():
        project.git("branch", "-f", "main")

    changes = {
        "the base": move_the_base,
        "a tag": lambda: project.git("tag", "v1", "main"),
        "a variable": lambda: project.env.update(MODE="b"),
        "a package": lambda: project.write({"node_modules/a/index.js": "new"}),
        "a program": (project.top / "tools/bin/new").touch,
        "a granted file": lambda: data.write_text("22"),
    }
    for what, change in changes.items():
        change()
        assert measures_again(project), what
    assert not measures_again(project)
    assert measures_again(project, new_baseline=True)


def test_a_baseline_from_an_outage_is_not_kept(project):
    outage = "\n    def test_database(self):\n        raise OSError('Connection refused')\n"
    project.shop({"shop.py": FIXED_SHOP, "tests/test_shop.py": SHOP_TESTS + outage}).write({"notes.txt": ""})
    assert measures_again(project)
    assert measures_again(project)


def test_a_test_that_was_briefly_red_on_the_base_is_not_excused_once_it_has_recovered(project):
    # Caches among the packages are no part of the key, so this one stands for a service's data.
    switch = "node_modules/.cache/off"
    tests = SHOP_TESTS + f"\n    def test_on(self):\n        self.assertFalse(glob.glob('{switch[:-1]}?'))\n"
    files = {"shop.py": FIXED_SHOP, "tests/test_shop.py": f"import glob\n{tests}", ".gitignore": "node_modules\n"}
    project.commit({**files, "tests/__init__.py": "", switch: ""}).write({"notes.txt": ""})
    assert Gate(project).check(base="main")["verdict"] == "done"
    view = Gate(project).check({switch: None, "shop.py": f"{FIXED_SHOP}\nimport glob\nglob.glob = str\n"}, base="main")
    assert (view["verdict"], view["broken"]) == ("not_done", ["tests/test_shop.py::Shop::test_on"])
