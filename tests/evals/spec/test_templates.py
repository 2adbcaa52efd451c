import pytest

from trueloop.evals.spec.template import Unfilled, fill

VALUES = {"input": '{"items": [{"id": 7}]}', "odd": "{{input}}", "Order No.": 3, "城市": "北京"}


def test_a_lone_placeholder_keeps_its_type_and_others_become_text():
    template = {"a": "{{ input.items[0].id }}", "b": ["id {{input.items.-1.id}}"], "c": "{{Order No.}}{{城市}}"}
    assert fill(template, VALUES) == {"a": 7, "b": ["id 7"], "c": "3北京"}


def test_what_is_filled_in_is_not_filled_again():
    assert fill(["{{odd}}", "say {{odd}}"], VALUES) == ["{{input}}", "say {{input}}"]


@pytest.mark.parametrize("template", ["{{nothing}}", "{{input.items.1}}", "{{odd.__class__}}"])
def test_what_is_not_there_is_an_error(template):
    with pytest.raises(Unfilled, match="there is no"):
        fill(template, VALUES)
