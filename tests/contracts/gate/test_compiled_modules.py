"""A project whose editable install has compiled a module into the checkout."""

from support.gate import Gate
from support.project import FIXED_SHOP, SHOP_TESTS

MODULE = "fast.cpython-311-x86_64-linux-gnu.so"


def test_the_checks_get_the_compiled_module_and_an_edit_to_its_source_is_never_done(project):
    files = {"shop.py": f"open('{MODULE}').close()\n{FIXED_SHOP}", "fast.c": "int a;\n", ".gitignore": "*.so\n"}
    project.commit({**files, MODULE: "", "tests/__init__.py": "", "tests/test_shop.py": SHOP_TESTS})
    assert Gate(project).check({"notes.txt": ""}, base="main")["verdict"] == "done"
    view = Gate(project).check({"fast.c": "broken"}, base="main")
    assert [reason["code"] for reason in view["reasons"]] == ["no_touch"]
