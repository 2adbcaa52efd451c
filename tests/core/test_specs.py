import json

import pytest

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.evals.spec.suite import Suite


def test_json_that_escapes_a_character_in_two_halves_reads_as_that_character():
    document = {"task": "Greet with 👋", "𠮷": ["𠮷野家"]}
    assert specs.parse(json.dumps(document).encode(), "a.json") == document


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("score:\n- contains: {{expected}}", "line 2: .*begins with {{ in quotes"),
        ("target:\n\tpython: bot:answer", "not tabs"),
        ("```yaml\nname: a\n```", "Markdown fence"),
        ("name: Fix: the bot", "holds ': ' in quotes"),
        ("protect:\n- *.py", r"begins with \* in quotes"),
        ("cases: a.csv\ntarget: bot:answer", "target: name its kind"),
        ("cases: a.csv\ntarget: recorded\ndev: npm start", "dev: must be a mapping"),
    ],
)
def test_a_usual_slip_is_told_with_its_fix(text, advice):
    with pytest.raises(InputError, match=advice):
        specs.validate(Suite, specs.parse(text.encode(), "a.yaml"), "a.yaml")
