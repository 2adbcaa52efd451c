from hypothesis import given
from hypothesis import strategies as st

from trueloop.core.patterns import names_test


@given(st.text(min_size=1).filter(lambda name: "*" not in name and not name.endswith("/")))
def test_any_name_names_its_test_and_not_a_longer_one(name):
    assert names_test(name, f"f.py::{name}") and names_test(f"*{name}*", f"f.py::a{name}b")
    assert not names_test(f"test_{name}_", f"f.py::test_{name}_more")
