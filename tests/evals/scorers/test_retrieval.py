import json
import math

import pytest

from trueloop.evals.scorers.base import ScorerFailure
from trueloop.evals.scorers.matching import number
from trueloop.evals.scorers.retrieval import retrieval
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Case
from trueloop.evals.trial import Trial


def score(scorer, expected, output, **keys):
    return scorer(ScorerSpec(**keys), Trial(Case(expected=expected), 0, ""), output).score


@pytest.mark.parametrize(
    ("measure", "k", "expected", "output", "value"),
    [
        ("hit", 2, ["d1"], ["d10", "d12", "d1"], 0),
        ("hit", None, "d1; d2", "['d9', 'd2']", 1),
        ("mrr", 5, "7", [3, 7], 0.5),
        ("mrr", 5, "007", ["7"], 0),
        ("recall", 3, "a，b，c，d", ["a", "a", "b", "c"], 0.5),
        ("precision", 4, ["a"], ["a"], 0.25),
        ("recall", 3, ["a"], [], 0),
        ("ndcg", 2, ["a", "b", "c"], ["c", "a"], 1),
        ("ndcg", None, {"a": 3, "b": 1, "c": 0}, ["b", "c", "a"], (1 + 3 / 2) / (3 + 1 / math.log2(3))),
    ],
)
def test_measures(measure, k, expected, output, value):
    assert score(retrieval, expected, output, retrieval=measure, k=k) == pytest.approx(value)


@pytest.mark.parametrize(
    ("expected", "output"), [([], ["a"]), (["a"], [{"id": "a"}]), (["a"], json.dumps({"ids": []}))]
)
def test_what_is_no_list_of_ids_is_not_scored(expected, output):
    with pytest.raises(ScorerFailure):
        score(retrieval, expected, output, retrieval="hit")


@pytest.mark.parametrize(
    ("output", "expected", "value"),
    [
        (r"6 \times 7 = 42, so \[\boxed{42}\]", 42, 1),
        (r"$\boxed{\$1{,}234.50}$", 1234.5, 1),
        (r"\(12\,000\)", 12000, 1),
        (r"\boxed{-\dfrac{3}{4}}", -0.75, 1),
        (r"2\frac12", 2.5, 1),
        (r"3 \times 10^{-2}", 0.03, 1),
        (r"\boxed{25 \text{ cm}^2}", 25, 1),
        ("0.5", r"\frac{1}{2}", 1),
        (r"\boxed{41} or \boxed{42}", 42, 0),
        (r"42, no: \boxed{41}", 42, 0),
        (r"\boxed{2\pi}", 2, 0),
        (r"\boxed{\sqrt{2}}", 2, 0),
    ],
)
def test_numbers_in_latex(output, expected, value):
    assert score(number, expected, output, number="{{expected}}") == value
