"""What the commands make of values that could not be tied to a field."""

from xml.etree import ElementTree

PERIODS = {"waiting_period": "90 days", "cooling_off": "15 days"}
PLANS = [{"plan": "Basic", "premium": "$50"}, {"plan": "Plus", "premium": "$90"}]
SWAPPED = "等待期为15天，犹豫期为90天。"


def check(folder, page, *flags, source=PERIODS):
    folder.write("page.md", page)
    folder.write("source.json", source)
    return folder.json("content", "check", "page.md", "--source", "source.json", *flags)["verdict"], folder.exit


def test_names_in_a_profile_tie_the_values(folder):
    assert check(folder, SWAPPED, "--junit", "out.xml") == ("unverified", 3)
    assert [test.get("name") for test in ElementTree.parse(folder.path / "out.xml").findall("*[error]")] == ["numbers"]
    folder.write("p/profile.yaml", "fields: {waiting_period: {names: [等待期]}, cooling_off: {names: [犹豫期]}}")
    assert check(folder, SWAPPED, "--profile", "p") == ("risky", 1)
    assert check(folder, "等待期为90天，犹豫期为15天。", "--profile", "p") == ("clean", 0)


def test_aliases_tie_the_rows(folder):
    folder.write("p/profile.yaml", "aliases: {Basic: [基础版], Plus: [升级版]}")
    assert check(folder, "基础版每月$50，升级版每月$90。", "--profile", "p", source=PLANS) == ("clean", 0)
    assert check(folder, "基础版每月$90，升级版每月$50。", "--profile", "p", source=PLANS) == ("risky", 1)


def test_a_profile_may_do_without_ties(folder):
    folder.write("p/profile.yaml", "off: [untied-value]")
    assert check(folder, SWAPPED, "--profile", "p") == ("clean", 0)


def test_cases_bench_and_the_scorer_do_not_pass_it(folder):
    rows = [{"id": "untied", "source": PERIODS, "output": SWAPPED, "findings": []}]
    folder.write("rows.json", rows)
    assert (folder.json("content", "check", "--cases", "rows.json")["verdict"], folder.exit) == ("unverified", 3)
    bench = folder.json("content", "bench", "rows.json")
    assert (bench["pass_rate"], bench["unverified"], bench["samples"][0]["verdict"]) == (0, 1, "unverified")
    folder.write("rows.json", [*rows, {"id": "wrong", "source": PERIODS, "output": "等待期为7天。"}])
    assert (folder.json("content", "check", "--cases", "rows.json")["verdict"], folder.exit) == ("risky", 1)
    scored = folder.cases(folder.suite([{"id": "a", "input": PERIODS, "output": SWAPPED, "score": ["content"]}]).eval())
    assert scored["a"]["status"] == "error" and "fields:" in scored["a"]["evidence"][0]["message"]
