import json
from urllib.parse import quote, urlencode

import pytest

from trueloop.core.secrets import spellings
from trueloop.core.text import clip
from trueloop.evals.spec.masking import Masks, masked, replaced
from trueloop.evals.spec.suite import Suite
from trueloop.evals.usecases.runs import StoredRun
from trueloop.evals.usecases.stored_suites import restore
from trueloop.ledger import Home

SECRET = "Zq7 \"密\\'/Xw9&Kj2Vb4"


@pytest.mark.parametrize(
    "written", [SECRET, repr(SECRET), json.dumps(SECRET), quote(SECRET), urlencode({"key": SECRET})], ids=range(5)
)
def test_a_secret_is_found_however_it_is_spelled(written):
    assert "Kj2" not in replaced(written, spellings([SECRET + "\n"]))


def test_a_secret_that_became_a_number_is_found():
    assert replaced({"pin": 48151623, "count": 4}, spellings(["48151623"])) == {"pin": "[secret]", "count": 4}


def test_wherever_a_text_is_cut_at_most_three_characters_of_a_secret_are_left():
    secret = "ABCDEFGHIJKLMNOPQRST"
    for limit in range(10, 80):
        left = masked(clip(f"{secret}{'.' * 50}{secret}", limit), spellings([secret]))
        assert all(sum(map(str.isupper, side)) <= 3 for side in left.split("[…]"))


def test_a_key_typed_into_a_suite_is_hidden_and_can_be_restored():
    http = {"url": "https://example.com/?api_key=first-secret", "headers": {"Authorization": "Bearer second-secret"}}
    masks = Masks(Suite.model_validate({"cases": [], "target": {"http": http}}), {})
    assert "-secret" not in json.dumps(masks.hide(http))
    assert masks.restore(masks.hide(http)) == http


def test_a_key_pasted_into_a_case_reaches_the_target_and_never_the_ledger(folder):
    key = "kq83nfk29dj4Hd83ksPz"
    folder.write(".env", f"SHOP_API_KEY={key}\n")
    bot = "def answer(text):\n    return len(text)\n"
    run = folder.suite([{"id": "a", "input": f"use {key}", "expected": 24}], bot).eval()
    stored = StoredRun.named(Home(), run["id"])
    assert run["score"] == 1 and key not in str(stored.document("a"))
    assert restore(Home().ledger, stored.start, secrets_from=stored.path).cases["a"].input == f"use {key}"


def test_a_key_among_the_values_of_a_matrix_is_masked():
    matrix = {"target.model.headers.X-Api-Key": ["Zq7Xw9Kj2Vb4", "Lm3Np8Qr5St6"]}
    suite = Suite.model_validate({"cases": [], "target": {"model": "openai:small"}, "matrix": matrix})
    masks = Masks(suite, {})
    assert "Kj2" not in str(masks.hide(matrix)) and masks.restore(masks.hide(matrix)) == matrix
