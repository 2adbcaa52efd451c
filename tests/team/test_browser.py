"""The pages, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from trueloop.evals.targets.browser import PROGRAMS

from support.outside import needs_chromium
from support.project import FIX_SHIPPING, FIX_TOTAL, by_round
from support.team import CASES, ISSUE, RUBRIC, report

pytestmark = needs_chromium
on_one_database = pytest.mark.parametrize("server", ["sqlite"], indirect=True)
PATIENCE = 120_000
QUIET = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = '"><img src=x id=injected>{{7*7}}\u202e'


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, PROGRAMS)))
        with playwright.chromium.launch(executable_path=program, args=QUIET) as launched:
            yield launched


@pytest.fixture
def page(browser, server):
    """A page that may ask nothing of another host, and break no rule of its own policy."""
    problems = []
    with browser.new_context(base_url=server.url) as context:
        context.set_default_timeout(PATIENCE)
        tab = context.new_page()
        tab.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
        tab.on("pageerror", problems.append)
        tab.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
        yield tab
    assert problems == []


def sign_in(page, path, key):
    page.goto(path)
    page.get_by_label("Your key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_a_reviewer_compares_versions_and_approves_by_keyboard(page, team, agent):
    task = agent.task()
    agent.post(f"{task}/reports", report())
    agent.post(f"{task}/reports", report("v2", clash=10))
    agent.ok("DELETE", f"{task}/cases/clash")
    sign_in(page, "/go/" + task.rpartition("/")[2], team.reviewer.key)
    page.get_by_role("button", name="Compare side by side").press("Enter")
    expect(page.get_by_role("row").filter(has_text="clash")).to_contain_text("fixed")
    page.get_by_role("link", name="Approvals 1").press("Enter")
    page.get_by_label("Note, for the record").fill("Out of scope")
    for key in ("Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("row").filter(has_text="Out of scope")).to_contain_text("approved")
    assert agent.get(task)["cases"] == 1


@on_one_database
def test_the_owner_makes_a_key_and_marks_a_finding(page, server, team, agent):
    check = agent.post("/api/content/checks", {"output": "It costs $45.", "source": {"cost": "$42"}})["id"]
    page.goto(server.link)
    page.goto(f"/go/{check}")
    expect(page.locator("mark")).to_have_text("$45")
    page.get_by_role("button", name="Wrong").click()
    expect(page.get_by_role("button", name="Wrong")).to_have_attribute("aria-pressed", "true")
    assert '"findings": []' in page.request.get(f"{team.root}/content/labels.jsonl").text()
    page.get_by_role("link", name="Keys").click()
    page.get_by_label("Who holds it").fill("Pipeline")
    page.get_by_role("button", name="Create key").click()
    agent.key = page.locator("#new-key").inner_text()
    assert agent.get("/api/me")["name"].startswith("Pipeline")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("shown only once")
    expect(page.get_by_role("row").filter(has_text="Pipeline")).to_have_count(1)
    cookies = page.context.cookies()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your key")).to_be_visible()
    page.context.add_cookies(cookies)
    assert page.goto(f"{team.root}/keys").status == 401


@on_one_database
def test_markup_in_any_text_stays_text_and_fits_a_phone(page, team):
    def marked(value):
        if isinstance(value, dict):
            fixed = ("type", "severity")
            return {key: item if key in fixed else marked(item) for key, item in value.items()}
        return (
            list(map(marked, value)) if isinstance(value, list) else value + MARKUP if isinstance(value, str) else value
        )

    agent = team.member("agent", name=MARKUP)
    cases = marked([{**CASES[0], "family": "f"}, CASES[1], RUBRIC])
    task = agent.task(cases, name=MARKUP, target=MARKUP, acceptanceCriteria=[MARKUP])
    extras = {"issues": [ISSUE], "summary": "", "diff": "", "attachments": [{"name": "a", "text": ""}]}
    old, new = (agent.post(f"{task}/reports", marked(report(clash=n, letter=(n, 5)) | extras))["id"] for n in (2, 10))
    agent.send("PUT", f"{task}/cases/book{MARKUP}", {**cases[0], "title": MARKUP}, params={"reason": MARKUP})
    check = agent.post("/api/content/checks", {"id": MARKUP, "output": MARKUP, "source": {MARKUP: MARKUP}})["id"]
    paths = [
        "/",
        task.removeprefix("/api"),
        "/work",
        f"/work/{new}?search={MARKUP}",
        f"/work/{new}/case?id=letter{MARKUP}",
    ]
    paths += [f"/compare?base={old}&new={new}", "/approvals", "/content", f"/content/{check}", "/keys", "/audit"]
    page.set_viewport_size({"width": 400, "height": 800})
    sign_in(page, "/", team.reviewer.key)
    for path in paths:
        assert page.goto(team.root + path).ok
        assert "<img src=x" in page.inner_text("main") and page.locator("#injected").count() == 0, path
        assert "\u202e" not in page.content(), path
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, path


@on_one_database
def test_a_loop_is_watched_round_by_round(page, server, project):
    go_on = project.top / "home/go-on"
    project.shop().env |= {"TRUELOOP_HOME": str(server.home.path), "TRUELOOP_SANDBOX": "off"}
    wait = f"until [ -e {go_on} ]; do sleep 0.2; done"
    project.start("loop", "--agent", by_round(FIX_TOTAL, f"{wait}; {FIX_SHIPPING}"))
    page.goto(server.link)
    page.goto("/w/~/")
    page.get_by_role("link", name="Make total() and shipping() right.").click()
    expect(page.get_by_role("link", name="Round 1")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_contain_text("running")
    go_on.touch()
    expect(page.get_by_role("heading", level=1)).to_contain_text("done")
    page.get_by_role("link", name="Round 2").click()
    expect(page.locator(".diff .added")).to_contain_text("3 * weight")
