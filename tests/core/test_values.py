import pytest

from trueloop.core.errors import InputError
from trueloop.core.values import select

DATA = {"数据": {"a-b": 1}, "items": [{"n": 1, "s": "ab"}, {"n": 2, "s": "cd"}], "text": '{"n": 3}'}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("$['数据']['a-b']", 1),
        ("$.items[-1].n", 2),
        ("$.items[*].n", [1, 2]),
        ("$..n", [1, 2]),
        ("$.items[?@.n > 1].s", ["cd"]),
        ("$.items[?match(@.s, 'a.')].n", [1]),
        ("$.text[*]", []),
    ],
)
def test_a_path_selects_one_value_or_a_list(path, found):
    assert select(DATA, path) == found


def test_a_bad_path_or_pattern_is_refused_and_a_missing_value_is_said():
    for path in ("items", "$.a-b", "$.items[?match(@.s, '(')]"):
        with pytest.raises(InputError):
            select(DATA, path)
    with pytest.raises(LookupError):
        select(DATA, "$.items[2]")
