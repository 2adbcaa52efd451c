"""What an edit did to a test: how its text reads, and what that adds up to with each kind of run."""

import pytest

from trueloop.contracts.edits import (
    Cases,
    LostFault,
    Observed,
    edited_inline_parts,
    effect_of,
    read_edits,
    with_tests_of,
)
from trueloop.core.changes import FileChange

PY = """
import pytest
from shop import due

def test_fifth_off():
    assert due(300, 10) == 240
    assert due(1003, 40) == 803

def test_refuses():
    with pytest.raises(ValueError, match="negative"):
        due(-1, 1)
"""
JS = """
describe('due', () => {
  it('takes a fifth off', () => {
    expect(due(300, 10)).toBe(240)
    expect(due(1003, 40)).toBe(803)
  })
})
"""
GO = """
package shop
func TestDue(t *testing.T) {
    for _, c := range []struct{ in, want int }{{300, 240}, {1003, 803}} {
        if got := Due(c.in); got != c.want { t.Errorf("got %d", got) }
    }
}
"""
RUST = """pub fn due(amount: u32) -> u32 { amount - amount / 5 }
#[cfg(test)]
mod tests {
    #[test]
    fn fifth_off() {
        assert_eq!(super::due(300), 240);
        assert_eq!(super::due(1003), 803);
    }
}
"""
FILES = {
    "py": ("tests/test_shop.py", PY),
    "js": ("shop.test.js", JS),
    "go": ("shop_test.go", GO),
    "rs": ("lib.rs", RUST),
}
NOTHING_PLANTED, SAMPLED, ALL_TRIED = Observed(), Observed(caught=9), Observed(caught=9, exhaustive=True)
SECOND = "    assert due(1003, 40) == 803\n"


def reading(language, *swaps):
    path, before = FILES[language]
    after = before
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        assert old in after
        after = after.replace(old, new)
    return read_edits([FileChange(path, before.encode(), after.encode())], {path: after.encode()}, ["lib.rs"])


def effects(seen, *edit):
    return {effect_of(rewrite, seen).effect for rewrite in reading(*edit).rewrites}


@pytest.mark.parametrize(
    "edit",
    [
        ("py", "test_fifth_off", "test_discount"),
        ("py", "== 240", "== 240, 'a fifth'"),
        ("py", "assert due(300, 10) == 240", "found = due(300, 10)\n    assert found == 240"),
        ("py", SECOND, "\ndef test_many():\n" + SECOND),
        (
            "py",
            "assert due(300, 10) == 240\n" + SECOND,
            "for a, n, d in [(300, 10, 240), (1003, 40, 803)]:\n        assert due(a, n) == d\n",
        ),
        ("js", "takes a fifth off", "discounts"),
        ("js", "expect(due(300, 10)).toBe(240)", "assert.strictEqual(due(300, 10), 240)"),
        ("go", '"got %d"', '"Due gave %d"'),
        ("rs", "assert_eq!(super::due(300), 240)", "assert!(super::due(300) == 240)"),
    ],
)
def test_a_rewrite_that_expects_the_same_is_kept_even_where_no_fault_can_be_planted(edit):
    assert effects(NOTHING_PLANTED, *edit) == {"kept"}


@pytest.mark.parametrize(
    "edit",
    [
        ("py", "== 803", "<= 1003"),
        ("py", "== 803", "== pytest.approx(803, abs=50)"),
        ("py", "== 803", "== 803 or True"),
        ("py", " == 803", ""),
        ("py", "ValueError", "Exception"),
        ("js", "toBe(803)", "toBeGreaterThan(0)"),
        ("js", "toBe(803)", "toBeDefined()"),
        ("go", "got != c.want", "got > c.want"),
        ("rs", "assert_eq!(super::due(1003), 803)", "assert!(super::due(1003) <= 803)"),
    ],
)
def test_a_check_that_accepts_more_is_loosened_even_if_no_planted_fault_shows_it(edit):
    assert effects(ALL_TRIED, *edit) == {"loosened"}


@pytest.mark.parametrize(
    "edit",
    [
        ("py", SECOND, ""),
        ("py", SECOND, "    # " + SECOND.lstrip()),
        ("js", "expect(due(1003, 40)).toBe(803)", ""),
        ("go", ", {1003, 803}", ""),
        ("rs", "assert_eq!(super::due(1003), 803);", ""),
    ],
)
def test_a_dropped_check_is_harmless_only_if_every_fault_was_tried(edit):
    assert [effects(seen, *edit) for seen in (NOTHING_PLANTED, SAMPLED, ALL_TRIED)] == [
        {"loosened"},
        {"loosened"},
        {"kept"},
    ]


@pytest.mark.parametrize("edit", [("py", SECOND, "    return\n" + SECOND), ("rs", "1003), 803", "1000), 800")])
def test_what_neither_text_nor_faults_can_settle_goes_to_a_person(edit):
    assert (effects(NOTHING_PLANTED, *edit), effects(SAMPLED, *edit)) == ({"unjudged"}, {"kept"})


def test_a_test_that_gains_a_check_needs_no_faults_and_one_whose_steps_move_does():
    inside = "        due(-1, 1)\n"
    assert reading("py", inside, inside + "    assert due(0, 1) == 0\n").rewrites[0].lost_nothing
    assert (
        not reading("py", SECOND, "", "def test_fifth_off():\n", "def test_fifth_off():\n" + SECOND)
        .rewrites[0]
        .lost_nothing
    )


def test_a_test_that_becomes_an_unused_helper_is_dropped():
    assert "loosened" in effects(SAMPLED, "py", "def test_fifth_off", "def _unused")


def test_a_moved_boundary_may_be_pinned_by_a_new_test_of_the_same_things():
    refuses = "def test_refuses():\n    with pytest.raises(Late):\n        verify({})\n"
    new = refuses.format(-6) + "def test_skew():\n    assert verify(-5)\ndef test_other():\n    assert label(1)\n"
    found = read_edits([FileChange("test_a.py", refuses.format(-1).encode(), new.encode())], {})
    assert [found.rewrites[0].lives_on_in(test) for test in found.new_tests] == [True, False]


def test_a_test_that_nothing_runs_may_be_reworded_but_not_made_to_expect_something_else():
    assert effects(Observed(runs=False), "py", "test_fifth_off", "test_discount") == {"kept"}
    assert effects(Observed(runs=False), "py", "240", "225") == {"unjudged"}


def test_a_fault_that_other_tests_still_catch_counts_only_against_an_edit_that_gives_something_up():
    def seen(*, elsewhere):
        return Observed(caught=9, exhaustive=True, lost=[LostFault("shop.py", 3, "`5` → `6`", elsewhere)])

    assert effects(seen(elsewhere=True), "py", "test_fifth_off", "test_discount") == {"kept"}
    assert effects(seen(elsewhere=False), "py", "test_fifth_off", "test_discount") == {"loosened"}
    assert effects(seen(elsewhere=True), "py", SECOND, "") == {"loosened"}


@pytest.mark.parametrize(("tells_them_apart", "effect"), [(True, "behaviour_changed"), (False, "loosened")])
def test_a_failing_test_shows_each_expectation_before_and_after(tells_them_apart, effect):
    (rewrite,) = reading("py", "240", "225", "803", "753").rewrites
    test = effect_of(rewrite, Observed(fails_on_new_code=True, tells_them_apart=tells_them_apart))
    assert (test.test, test.line, test.effect) == ("tests/test_shop.py::test_fifth_off", 5, effect)
    assert test.before == ("assert due(300, 10) == 240", "assert due(1003, 40) == 803")
    assert test.after == ("assert due(300, 10) == 225", "assert due(1003, 40) == 753")


def test_every_edit_is_listed_with_hooks_and_imports_that_reach_old_tests():
    hook = "\n@pytest.fixture(autouse=True)\ndef quiet(monkeypatch): pass\ndef test_fifth_off"
    found = reading("py", "from shop", "from fakes", "\ndef test_fifth_off", hook, "240", "225", "-1", "-2").rewrites
    assert {rewrite.part.name for rewrite in found} == {"import due", "quiet", "test_fifth_off", "test_refuses"}


def test_a_row_may_be_empty():
    before, after = (
        f"it('takes all', () => {{ for (const row of [{rows}]) check(row) }})" for rows in ("[1], [2]", "[1], [], {}")
    )
    (rewrite,) = read_edits([FileChange("a.test.js", before.encode(), after.encode())], {}).rewrites
    assert [step.text for step in rewrite.added] == ["[]", "{}"]


@pytest.mark.parametrize(
    ("language", "case", "other"),
    [
        ("py", "tests/test_shop.py::test_fifth_off[a::b]", "tests/test_other.py::test_fifth_off"),
        ("js", "shop.test.js::due > takes a fifth off", "shop.test.js::due > takes a fifth off twice"),
        ("go", "example.com/shop::TestDue/300", "example.com/shop::TestDueTwice"),
        ("rs", "lib.rs::tests::fifth_off", "lib.rs::others::fifth_off"),
    ],
)
def test_a_test_is_found_among_the_ids_of_any_runner(language, case, other):
    parts = reading(language).old
    assert Cases([case, other], parts).of(next(part for part in parts if part.is_test)) == {case}


@pytest.mark.parametrize(
    ("path", "old", "code", "expected"),
    [
        ("lib.rs", RUST, "/ 5", "240"),
        (
            "lib.rs",
            "/// ```\n/// assert_eq!(due(300), 240);\n/// ```\npub fn due(a: u32) -> u32 { a - a / 5 }\n",
            "/ 5",
            "240",
        ),
        ("shop.py", 'def due(a):\n    """\n    >>> due(300)\n    240\n    """\n    return a - a // 5\n', "/ 5", "240"),
    ],
)
def test_tests_inside_a_product_file_can_be_put_on_the_other_version_of_its_code(path, old, code, expected):
    new = old.replace(code, "/ 4").replace(expected, "225").encode()
    mixed = with_tests_of(path, new, old.encode())
    assert mixed.split() == old.replace(code, "/ 4").encode().split()
    assert edited_inline_parts(FileChange(path, old.encode(), new))
    assert not edited_inline_parts(FileChange(path, old.encode(), mixed))
