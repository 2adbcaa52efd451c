from hypothesis import given
from hypothesis import strategies as st

from trueloop.core.transplant import transplant

LINES = [f"line {number}\n".encode() for number in range(12)]


def edited(numbers, by):
    return b"".join(by + line if number in numbers else line for number, line in enumerate(LINES))


@given(st.sets(st.integers(0, 11)), st.sets(st.integers(0, 11)))
def test_an_edit_moves_without_the_other_persons_lines_or_not_at_all(mine, agents):
    unsaved = edited(mine, b"mine ")
    after = b"".join(b"agent " + line if n in agents else line for n, line in enumerate(unsaved.splitlines(True)))
    moved = transplant(unsaved, after, b"".join(LINES))
    assert moved == (None if mine & agents else edited(agents, b"agent "))


def test_lines_that_continue_an_unsaved_block_do_not_move_without_it():
    committed, unsaved = b"a = 1\n", b"a = 1\ndef mine():\n    pass\n"
    assert transplant(unsaved, unsaved + b"    return 2\n", committed) is None
    assert transplant(unsaved, unsaved + b"b = 2\n", committed) == b"a = 1\nb = 2\n"


def test_two_lines_are_never_joined():
    assert transplant(b"a\nb\n", b"a\nb\nc\n", b"a\nlast") is None
