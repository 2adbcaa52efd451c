import json

import pytest

from trueloop import BrokenEnvironment, InputError

from support.model_server import ModelServer, Say
from support.outside import needs_chromium

PAGE = """<!doctype html><title>Shop</title>
<label>Size <select><option>S<option>L</select></label>
<button onclick="fetch('/price').then(r => r.text()).then(text => out.textContent = text)">Price</button>
<button onclick="nothing.here">Break</button>
<button onclick="if (confirm('Sure?')) this.remove()">Delete</button>
<a href="/other" target="_blank">Terms</a>
<p hidden data-testid="out"></p><p id="out" data-testid="out">?</p><p>twin</p><p>twin</p>"""
SESSION = "a-session-of-no-value"
ONE = {"a": {"steps": [{"see": {"text": "Size"}}]}}


def button(name):
    return {"click": {"role": "button", "name": name}}


@pytest.fixture
def shop(serve):
    pages = {"/": PAGE, "/other": "<h1>Our terms</h1>", "/down": (500, {}, "Sorry")}
    return serve(lambda seen: pages.get(seen.path) or f"7 for {seen.headers.get('cookie')}")


@needs_chromium
def test_steps_on_a_page_with_a_saved_login(shop, evaluate, folder):
    cookie = {"name": "session", "value": SESSION, "domain": "127.0.0.1", "path": "/"}
    (folder / "login.json").write_text(json.dumps({"cookies": [cookie]}))
    size = {"role": "combobox"}
    cases = {
        "sound": {
            "steps": [
                {"select": size, "value": "L"},
                {"read": size, "expect": "L"},
                button("Delete"),
                {"gone": {"text": "Delete"}},
                button("Price"),
                {"read": {"test_id": "out"}, "expect": f"7 for session={SESSION[:9]}"},
                {"click": {"role": "link", "name": "Terms"}},
                {"see": {"role": "heading", "name": "Our terms"}},
            ]
        },
        "broken": {"steps": [button("Break"), {"see": {"text": "Size"}}]},
        "down": {"steps": [{"goto": "/down"}, {"gone": {"text": "Delete"}}]},
        "twins": {"steps": [{"click": {"text": "twin"}}], "expected": ""},
    }
    browser = {"url": shop.url, "state": "login.json", "console_errors": "fail", "wait": 30}
    results = evaluate({"browser": browser}, cases, timeout=120)
    assert results.why("sound") == "passed: every step went as expected"
    assert "failed" in results.why("broken") and "nothing is not defined" in results.why("broken")
    assert "error" in results.why("twins") and "2 elements" in results.why("twins")
    assert [file["name"] for file in results.trace("broken")["attachments"]] == ["end.png"]
    assert results.why("down") == "error: step 1: HTTP 500 at /down"
    assert SESSION not in str(results["sound"])
    (priced,) = [seen for seen in shop.seen if seen.path == "/price"]
    assert results["sound"]["trace_id"] in priced.headers["traceparent"]


@needs_chromium
def test_a_judge_is_shown_the_page_and_a_missing_element_fails(shop, evaluate):
    with ModelServer(Say('{"score": 1, "screenshot": 1, "reason": "It has buttons."}')) as judge:
        rubric = {"dimensions": "Looks like a shop", "model": {"name": "m", "url": judge.url}, "screenshots": True}
        cases = {"seen": {"score": [{"rubric": rubric}]}, "absent": {"steps": [{"see": {"text": "Basket"}}]}}
        results = evaluate({"browser": {"url": shop.url, "wait": 3}}, cases, timeout=120, concurrency=1)
    assert results.statuses["seen"] == "passed" and "data:image/png;base64,iVBOR" in judge.requests[0].text
    assert results.why("absent") == "failed: step 1: the page does not show element with text 'Basket'"


@needs_chromium
def test_a_login_that_fails_is_no_verdict(shop, evaluate):
    with pytest.raises(BrokenEnvironment, match=r"the login failed: .*Password"):
        evaluate({"browser": {"url": shop.url, "wait": 0.3, "login": [{"see": {"label": "Password"}}]}}, ONE)


@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        ({"state": "suite.yaml"}, InputError, "is not a storage state"),
        ({"url": "index.html"}, InputError, "must start with http"),
        ({"chromium": "./absent"}, BrokenEnvironment, "there is no browser at"),
    ],
)
def test_a_mistaken_target_is_explained(keys, error, words, shop, evaluate):
    with pytest.raises(error, match=words):
        evaluate({"browser": {"url": shop.url, **keys}}, ONE)
