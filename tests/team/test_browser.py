"""The pages, in Chromium."""

import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from trueloop.evals.targets.browser import PROGRAMS
from trueloop.ledger import schema

from support.outside import needs_chromium
from support.project import FIX_SHIPPING, FIX_TOTAL, by_round, edit
from support.team import CASES, ISSUE, RUBRIC, report, serving
from support.tls import tls_proxy

pytestmark = needs_chromium
on_one_database = pytest.mark.parametrize("server", ["sqlite"], indirect=True)
PATIENCE = 120_000
QUIET = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DOUBTFUL = FIX_TOTAL + "; " + edit("return 0", "return 21 if weight == 7 else 0")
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


def on_its_machine(project, server):
    """The project's work goes into the server's own ledger."""
    database = server.home.ledger.database.url.render_as_string(hide_password=False)
    project.env |= {"TRUELOOP_HOME": str(server.home.path), "TRUELOOP_DB": database}
    return project


def rows_of(page, table):
    return page.get_by_role("region", name=table, exact=True).locator("tbody tr:visible")


def send(page, label, text):
    page.get_by_role("textbox", name=label).fill(text)
    page.keyboard.press("Enter")


def test_the_owner_waives_sends_back_and_accepts(page, server, project):
    loop = on_its_machine(project.shop(task="Mend the shop."), server).loop(DOUBTFUL).json
    page.goto(server.link)
    page.goto(f"/w/~/work/{loop['id']}")
    heading = page.get_by_role("heading", level=1)
    expect(page.locator(".line.marked-doubt").first).to_contain_text("21 if weight == 7")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    for left in reversed(range(len(loop["best"]["reasons"]))):
        page.get_by_label("Why this is all right").first.fill("The tariff has one weight")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Waive")).to_have_count(left)
    expect(heading).to_contain_text("done")
    expect(page.locator(".reason").first).to_contain_text("owner waived")

    page.get_by_label("What is wrong").fill("按重量计费")
    page.get_by_role("button", name="Send back").press("Enter")
    expect(page.get_by_text("owner sent it back: 按重量计费")).to_be_visible()
    mend = edit("return 21 if weight == 7 else 0", "return 3 * weight")
    assert project.loop(f'grep -q 按重量计费 "$TRUELOOP_BRIEF" && {mend}', "--resume").code == 0
    page.get_by_role("button", name="Accept").press("Enter")
    expect(page.get_by_text("owner merged it as")).to_be_visible()
    assert "3 * weight" in project.git("show", "HEAD:shop.py")


def test_a_reviewers_decisions_on_pushed_work_reach_its_repository(page, server, team, project):
    reviewer = team.member("reviewer", name="Reviewer 甲")
    project.shop().env |= {"TRUELOOP_SERVER": server.url, "TRUELOOP_KEY": team.reviewer.key}
    loop = project.loop(DOUBTFUL).json
    project.run("push")
    path, ours = f"{team.root}/work/{loop['id']}", {"Sec-Fetch-Site": "same-origin"}
    assert "<form" not in team.viewer.page(path).partition("<main")[2]
    assert reviewer.status("POST", f"{path}/accept", headers=ours, data={"rounds": len(loop["rounds"])}) == 403
    sign_in(page, path, reviewer.key)
    page.get_by_label("Why this is all right").first.fill("One weight only")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Reviewer 甲 waived this: One weight only")).to_be_visible()
    page.get_by_label("What is wrong").fill("Charge by weight")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator("#sent-back")).to_contain_text("Charge by weight")

    assert "Charge by weight" in project.run("push").err and "Charge by weight" not in project.run("push").err
    shown = project.run("show", loop["id"], "--json").json
    assert (shown["state"], [each["why"] for each in shown["rejections"]]) == ("sent_back", ["Charge by weight"])
    assert shown["best"]["waived"] and shown["rejections"][0]["by"].startswith("Reviewer 甲")
    expect(page.get_by_role("heading", level=1)).to_contain_text("sent back")


def test_cases_are_added_corrected_removed_and_uploaded(page, team, agent):
    task = agent.task([*CASES, RUBRIC])
    address = team.root + task.removeprefix("/api")
    sign_in(page, address, team.reviewer.key)
    page.get_by_text("Add a case").press("Enter")
    page.get_by_label("Id", exact=True).fill("cancel/早")
    send(page, "Title", "Cancel a booking")
    expect(page.get_by_role("alert")).to_contain_text("needs 'expected'")
    page.get_by_role("textbox", name="Expected").fill("Freed")
    page.get_by_role("button", name="Add the case").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Cancel a booking")

    for name, title in (("book", "Book any room"), ("letter", "The letter")):
        page.goto(f"{address}/case?id={name}")
        page.get_by_text("Correct this case").click()
        page.get_by_label("Why it changes").fill("Too narrow")
        send(page, "Title", title)
        expect(rows_of(page, "Changes")).to_have_count(1)
        expect(page.get_by_text("Too narrow")).to_be_visible()
    page.goto(f"{address}/case?id=clash")
    page.get_by_text("Remove this case").click()
    send(page, "Why it goes", "Covered elsewhere")
    expect(page.get_by_role("heading", level=1)).to_contain_text("removed")

    page.goto(address)
    page.get_by_text("Upload cases").click()
    table = "编号,步骤,预期结果\r\n" + "".join(f"{number:03},订{number}号房,已确认\r\n" for number in range(40))
    page.locator("[type=file]").set_input_files({"name": "用例.csv", "mimeType": "", "buffer": table.encode("gbk")})
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("1-25 of 44")).to_be_visible()
    assert [case["caseId"] for case in agent.get(f"{task}/cases")["items"][:4]] == [
        "book",
        "letter",
        "cancel/早",
        "000",
    ]
    page.get_by_role("button", name="Next").click()
    expect(rows_of(page, "Cases")).to_have_count(19)
    page.get_by_label("Search cases").fill("订37")
    expect(rows_of(page, "Cases")).to_contain_text(["037"])
    page.get_by_label("Search cases").fill("")
    page.get_by_role("button", name="Weight", exact=True).press("Enter")
    page.keyboard.press("Enter")
    expect(rows_of(page, "Cases").first).to_contain_text("Book any room")
    page.get_by_label("State").select_option("removed")
    page.reload()
    expect(rows_of(page, "Cases")).to_contain_text(["clash"])


def test_an_issue_is_raised_and_closed_with_its_evidence_kept(page, team, agent):
    task = agent.task()
    for number in range(30):
        agent.post(f"{task}/issues", {"severity": "low", "description": f"Typo {number}"})
    sign_in(page, team.root + task.removeprefix("/api"), team.member("reviewer", name="Reviewer 甲").key)
    page.get_by_text("Raise an issue").click()
    page.get_by_label("What is wrong").fill("Pays twice")
    page.get_by_label("How severe").select_option("critical")
    page.get_by_role("button", name="Raise").click()
    expect(rows_of(page, "Issues").first).to_contain_text("Pays twice")
    issue = agent.get(f"{task}/issues")["items"][0]["id"]
    agent.ok("PATCH", f"{task}/issues/{issue}", {"status": "fixed", "evidence": "One charge in the log"})
    page.get_by_label("Severity").select_option("critical")
    rows_of(page, "Issues").locator("summary").click()
    rows_of(page, "Issues").get_by_role("button", name="Close").click()
    expect(rows_of(page, "Issues")).to_contain_text(["Reviewer 甲 closed it"])
    expect(rows_of(page, "Issues")).to_contain_text(["One charge in the log"])
    page.get_by_role("link", name="Audit log").click()
    page.get_by_role("link", name="Pays twice").first.click()
    expect(page.locator(f"#{issue}")).to_be_in_viewport()


def test_the_owner_makes_a_workspace(page, server, team):
    assert team.reviewer.status("POST", "/workspaces", headers={"Origin": server.url}, data={"workspace": "x"}) == 403
    page.goto(server.link)
    page.goto("/workspaces")
    page.get_by_label("Who holds the first key").fill("Lead")
    send(page, "Its name", team.name)
    expect(page.get_by_role("alert")).to_contain_text("already")
    send(page, "Its name", f"{team.name}-理赔")
    team.viewer.key = page.locator("#new-key").inner_text()
    assert team.viewer.get("/api/me")["workspace"] == f"{team.name}-理赔"


def test_runs_are_compared_and_a_sample_is_labelled_for_calibrate(page, server, project):
    cases = [{"id": f"c{number}", "input": str(number), "expected": str(number)} for number in range(12)]
    suite = {"name": "echo", "cases": cases, "target": {"python": "bot:answer"}, "score": ["equals"]}
    on_its_machine(project, server).write({"suite.yaml": suite, "bot.py": "def answer(text): return text"})
    project.run("eval", "suite.yaml", "--label", "whole")
    project.run("eval", "suite.yaml", "--label", "debug", "--case", "c1")
    project.write({"bot.py": "def answer(text): return text[:1]"})
    run = project.run("eval", "suite.yaml", "--label", "latest", "--json").json["id"]
    page.goto(server.link)
    page.goto("/w/~/compare")
    expect(page.get_by_role("heading", level=1)).to_contain_text("whole → latest")
    expect(rows_of(page, "Cases").filter(has_text="broken")).to_have_count(2)
    page.get_by_label("From").select_option(page.locator("option", has_text="debug").first.get_attribute("value"))
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("debug → latest")

    page.goto(f"/w/~/work/{run}")
    page.get_by_role("link", name="Label a sample").click()
    for number in range(12):
        expect(page.get_by_text(f"{number} of 12 labelled")).to_be_visible()
        page.keyboard.press("f" if page.get_by_role("heading", level=3).inner_text().startswith("c3") else "p")
    expect(page.get_by_role("heading", level=1)).to_have_text("The sample is labelled")
    project.write({"labels.csv": page.request.get(f"/w/~/work/{run}/labels.csv").body()})
    calibrated = project.run("calibrate", run, "--labels", "labels.csv", "--json").json
    assert sorted(calibrated["disagreements"]) == ["c10", "c11", "c3"]

    # A file has the same table, with no server behind it.
    project.run("show", run, "--html", "run.html")
    page.route("**/run.html", lambda route: route.fulfill(path=project.dir / "run.html"))
    page.goto("/run.html")
    page.get_by_label("Status").select_option("failed")
    expect(rows_of(page, "Cases")).to_have_count(2)


def test_a_missed_fault_is_selected_and_an_omission_recorded(page, team, agent):
    output = "<p>🙂 Tea is free.</p><p>🙂 Tea <b>is</b> free &amp; hot.</p>"
    check = agent.post("/api/content/checks", {"id": "a.html", "output": output, "source": "Tea is free, and hot."})
    sign_in(page, f"/go/{check['id']}", team.reviewer.key)
    page.evaluate("""() => {
        const text = document.querySelectorAll(".page [data-at]")[1].firstChild;
        getSelection().setBaseAndExtent(text, 3, text, 14);
    }""")
    expect(page.get_by_label("Select a wrong passage")).to_have_value("Tea is free")
    page.keyboard.press("a")
    expect(page.locator(".labelled")).to_have_text("Tea is free")
    send(page, "What the page leaves out", "The opening hours")
    expect(page.locator(".missed")).to_have_count(2)
    faults = team.viewer.get("/api/content/labels")["findings"]
    assert [each["text"] for each in faults] == ["Tea <b>is</b> free", "The opening hours"]
    assert faults[1]["kind"] == "omission"


def test_a_sign_in_that_expires_loses_nothing_typed(page, server, team, agent):
    task = agent.task()
    sign_in(page, team.root + task.removeprefix("/api"), team.reviewer.key)
    page.get_by_text("Raise an issue").click()
    page.get_by_label("What is wrong").fill("A long story")
    expiring = schema.sessions.update().filter_by(key=team.reviewer.key_id).values(expires=datetime.now(UTC))
    server.home.ledger.database.write(expiring)
    page.get_by_role("button", name="Raise").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Sign in again").click()
    send(opened.value, "Your key", team.reviewer.key)
    expect(opened.value.get_by_role("heading", level=1)).to_contain_text("Bookings")
    assert agent.get(f"{task}/issues")["items"] == []
    page.get_by_role("button", name="Raise").click()
    expect(rows_of(page, "Issues")).to_contain_text(["A long story"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_reviewer_decides_behind_a_tls_proxy(browser, tmp_path):
    with tls_proxy(tmp_path) as proxy, serving(tmp_path, None, "--url", proxy.url) as server:
        proxy.leads_to, team = server.url, server.workspace()
        task = team.agent.task()
        team.agent.post(f"{task}/freeze")
        team.agent.ok("DELETE", f"{task}/cases/clash")
        with browser.new_context(base_url=proxy.url, ignore_https_errors=True) as context:
            page = context.new_page()
            page.set_default_timeout(PATIENCE)
            sign_in(page, f"{team.root}/approvals", team.reviewer.key)
            page.get_by_role("button", name="Approve").click()
            expect(rows_of(page, "Decided")).to_contain_text(["approved"])
            assert page.url.startswith(proxy.url) and context.cookies()[0]["secure"] and server.link is None
            assert proxy.url in page.request.get("/skill-setup.md").text()


def test_a_reviewer_compares_versions_and_approves_by_keyboard(page, team, agent):
    task = agent.task()
    agent.post(f"{task}/reports", report())
    agent.post(f"{task}/reports", report("v2", clash=10))
    agent.ok("DELETE", f"{task}/cases/clash")
    sign_in(page, "/go/" + task.rpartition("/")[2], team.reviewer.key)
    page.get_by_role("link", name="Compare side by side").press("Enter")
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
    paths += [f"{task.removeprefix('/api')}/case?id=book{MARKUP}"]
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
    expect(page.get_by_text("Round 2 is under way")).to_be_visible()
    page.locator(".diff .added").first.select_text()
    selected = page.evaluate("getSelection().toString()")
    go_on.touch()
    expect(page.get_by_role("heading", level=1)).to_contain_text("done")
    assert "price * quantity" in selected == page.evaluate("getSelection().toString()")
    page.get_by_role("link", name="Round 2").click()
    expect(page.locator(".diff .added")).to_contain_text("3 * weight")
