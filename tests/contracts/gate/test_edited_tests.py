"""Edits of existing tests, judged by real runs."""

import os
import shutil
from pathlib import Path

from support.gate import Gate
from support.project import FIXED_SHOP, SHOP_TESTS, UNITTEST, edit
from support.runners import cargo_toml, need

CRATE = """pub fn shipping(weight: u32) -> u32 { 3 * weight }

#[cfg(test)]
mod tests {
    #[test]
    fn by_weight() { assert_eq!(super::shipping(7), 21); }

    #[test]
    fn nothing() { assert_eq!(super::shipping(0), 0); }
}
"""


def effects(view):
    return {test["test"].rpartition("::")[2]: test["effect"] for test in view["edited_tests"]}


def test_each_edit_in_a_file_is_judged_and_the_lost_fault_is_named(project):
    floor = f"{UNITTEST} && {{ test ! -e new || grep -q test_sum tests/test_shop.py; }}"  # As a coverage floor would.
    project.shop({"shop.py": FIXED_SHOP}, checks={"tests": floor})
    tests = SHOP_TESTS.replace("test_total", "test_sum").replace(
        "assertEqual(shipping(7), 21)", "assertTrue(shipping(7))"
    )
    view = Gate(project).check({"tests/test_shop.py": tests, "new": ""}, base="main")
    assert view["codes"] == {"test_loosened", "protected_changed"}
    assert effects(view) == {"test_sum": "kept", "test_shipping": "loosened"}
    fault = view["edited_tests"][1]["fault"]
    assert "3 * weight" in FIXED_SHOP.splitlines()[fault["line"] - 1]


def test_tests_inside_a_source_file_count(project):
    need("cargo")
    homes = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}
    project.env |= {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in homes.items()}
    for tool in ("cargo", "rustc"):
        (project.top / "tools/bin" / tool).symlink_to(shutil.which(tool))
    manifest = cargo_toml("shop") + "[lib]\ndoctest = false\n"
    project.commit({"Cargo.toml": manifest, "src/lib.rs": CRATE, ".gitignore": "target\nCargo.lock\n"})
    dearer = CRATE.replace("3 *", "4 *").replace("21", "28").replace("nothing", "is_free")
    view = Gate(project).check({"src/lib.rs": dearer}, base="main")
    assert effects(view) == {"by_weight": "behaviour_changed", "is_free": "kept"}
    assert (view["verdict"], "inline_test_changed" in view["codes"]) == ("review", True)


def test_a_loop_brings_a_change_of_behaviour_to_a_person_at_once(project):
    project.shop({"shop.py": FIXED_SHOP})
    agent = f"{edit('3 . weight', '4 * weight')}; {edit('21', '28', 'tests/test_shop.py')}"
    ended = project.loop(agent, "--edit-tests").json
    assert (ended["outcome"], len(ended["rounds"])) == ("review", 1)
    assert "28" in project.git("show", f"{ended['branch']}:tests/test_shop.py")
    project.run("waive", ended["rounds"][0]["reasons"][0]["id"], "--why", "Rates went up")
    project.commit({"tests/test_shop.py": f"# Written meanwhile.\n{SHOP_TESTS}"})
    assert project.run("accept", ended["id"]).code == 0
    assert "protected_changed" in project.check().codes  # The frozen contract is as strict as before.


def test_a_key_that_is_taken_out_of_a_test_is_not_shown(project):
    key = project.env["SHOP_API_KEY"] = "sk-" + "made0up1" * 5
    check = f'self.assertTrue(label("{"x" * 240}{key}{"y" * 240}") and label("{key}"))'
    project.shop({"shop.py": FIXED_SHOP, "tests/test_shop.py": f"{SHOP_TESTS}        {check}\n"})
    answer = project.check({"tests/test_shop.py": SHOP_TESTS}, "--base", "main")
    assert answer.json["edited_tests"][0]["before"]
    assert "made0up" not in answer.out + answer.err
