"""`content check`, profiles, and the verifier as a scorer and as a contract's check."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest

import trueloop
from trueloop.core.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "examples" / "insurance"
SOURCE = {"等待期": "90天", "犹豫期": "15天", "保证续保": False}
PAGE = "等待期90天，犹豫期90天，保证续保。"
FAULTS = [("wrong-field", "90天"), ("false-affirmed", "保证续保")]


def kinds(answer):
    return [(finding["kind"], finding["text"]) for finding in answer["findings"]]


def check(folder, page=PAGE, *flags, source=SOURCE):
    folder.write("page.md", page)
    folder.write("source.json", source)
    return folder.json("content", "check", "page.md", "--source", "source.json", *flags)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.yaml", "等待期: 90天\n犹豫期: 15天\n保证续保: no\n"),
        ("s.csv", "等待期,犹豫期,保证续保\n90天,15天,否\n"),
        ("s.csv", "项目;内容\n等待期;90天\n犹豫期;15天\n保证续保;否\n"),
        ("s.csv", "犹豫期,15天\n等待期,90天\n保证续保,FALSE\n"),
        ("s.txt", "等待期：90天\r\n犹豫期：15天\r\n保证续保：否\r\n"),
        ("s.md", "| 项目 | 内容 |\n|---|---|\n| 等待期 | 90天 |\n| 犹豫期 | 15天 |\n| 保证续保 | 否 |\n"),
    ],
)
def test_every_kind_of_source_gives_the_same_findings(folder, name, text):
    folder.write("page.md", PAGE)
    (folder.path / name).write_bytes(text.encode())
    assert kinds(folder.json("content", "check", "page.md", "--source", name)) == FAULTS
    assert folder.exit == 1


@pytest.mark.parametrize("premium", ["1200.5", "1200,50", "1.2005E+03"])
def test_a_table_of_rows_as_spreadsheets_save_it(folder, premium):
    folder.write("page.md", "Basic has a premium of $1,200.50. Plus is renewable.")
    folder.write("s.csv", f"renewable;premium;plan\nyes;{premium};Basic\nno;900;Plus\n")
    assert kinds(folder.json("content", "check", "page.md", "--source", "s.csv")) == [("false-affirmed", "renewable")]


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-8-sig"])
def test_other_encodings(folder, encoding):
    (folder.path / "page.html").write_bytes(f"<p>这是一款适合全家的医疗保险产品。{PAGE}</p>".encode(encoding))
    (folder.path / "source.json").write_bytes(json.dumps(SOURCE, ensure_ascii=False).encode(encoding))
    assert kinds(folder.json("content", "check", "page.html", "--source", "source.json")) == FAULTS


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("s.json", '{"a": ', "s.json, line 1: not JSON"), ("s.json", "{}", "no facts"), ("s.txt", "%PDF-1.7", "not text")],
)
def test_a_source_that_cannot_be_used_is_explained(folder, name, text, cause):
    folder.write("page.md", PAGE)
    folder.write(name, text)
    with pytest.raises(InputError, match=cause):
        folder.printed("content", "check", "page.md", "--source", name)


def test_a_clean_page_exits_0_and_a_check_can_be_shown_again(folder):
    assert (check(folder, "等待期90天。")["verdict"], folder.exit) == ("clean", 0)
    answer = check(folder)
    assert folder.json("show", answer["id"]) == answer
    assert "page.md:1:11: high: The page says “90天”" in folder.printed("show", answer["id"])


def test_cases_in_a_workbook(folder):
    book = openpyxl.Workbook()
    for row in (["ID", "Source", "Output"], ["a", json.dumps(SOURCE), PAGE], ["b", "The fee is $5.", "It costs $5."]):
        book.active.append(row)
    book.save(folder.path / "rows.xlsx")
    results = folder.json("content", "check", "--cases", "rows.xlsx")["results"]
    assert [(result["id"], kinds(result)) for result in results] == [("a", FAULTS), ("b", [])]


def test_the_report_shows_scripts_as_text(folder):
    page = "犹豫期90天。&lt;script&gt;alert(a)&lt;/script&gt;<!-- <script>alert(b)</script> -->"
    check(folder, page, "--html", "out.html", source={**SOURCE, "<img src=x>": "<script>alert(c)</script>"})
    html = (folder.path / "out.html").read_text(encoding="utf-8")
    assert "<script" not in html and "<img" not in html
    assert all(f"&lt;script&gt;alert({name})" in html for name in "abc")
    assert "<mark>90天</mark>" in html


def test_a_key_on_a_page_or_in_a_source_reaches_no_report(folder, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", key := "live_ab12cd34ef56gh78")
    page = f"Use {key}。犹豫期90天。"
    answer = check(folder, page, "--html", "out.html", "--junit", "out.xml", source={**SOURCE, "key": "x", "old": key})
    answer |= {"without": check(folder, page), "kept": folder.json("show", answer["id"])}
    shown = json.dumps(answer) + "".join((folder.path / name).read_text("utf-8") for name in ("out.html", "out.xml"))
    assert "ab12cd34" not in shown
    assert [page[each["start"] : each["end"]] for each in answer["findings"]] == ["90天"]
    assert [kind for kind, _ in kinds(answer["without"])] == ["wrong-code", "wrong-field"]


PROFILE = """
required: [waiting, fee]
banned: [risk free]
glossary: {cooling-off period: [regret period]}
aliases: {CA: [California]}
fields:
  waiting: {names: [qualifying period], unit: days}
  row_id: {ignore: true}
rules:
  - {name: no-disclaimer, pattern: returns, needs: not guaranteed, message: Returns need a disclaimer.}
filters:
  - {name: hotline, why: It is ours., kind: wrong-contact, text: 555-0100}
off: [leftover-comment]
"""


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("Sold in California. Call 800-555-0100. <!-- x --> It is not risk free. Returns are not guaranteed.", []),
        ("It is Risk Free.", ["banned-term"]),
        ("There is a regret period.", ["wrong-term"]),
        ("Great returns.", ["no-disclaimer"]),
        ("The qualifying period is 30 weeks.", ["wrong-unit"]),
        ("Over in 77 days.", ["unsupported-value"]),
    ],
)
def test_a_profile_adds_rules_words_and_filters(folder, page, expected):
    folder.write("profile/profile.yaml", PROFILE)
    source = {"waiting": 30, "fee": "$9", "state": "CA", "row_id": 77}
    answer = check(folder, f"Wait 30 days. The fee is $9. {page}", "--profile", "profile", source=source)
    assert [kind for kind, _ in kinds(answer)] == expected


def test_a_required_fact_is_not_stated_by_its_value_in_another_place(folder):
    folder.write("profile/profile.yaml", "required: [等待期]")
    assert kinds(check(folder, "犹豫期90天。", "--profile", "profile")) == [
        ("wrong-field", "90天"),
        ("missing-fact", ""),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("baned: [x]", "did you mean 'banned'"),
        ("off: [wrong-numbr]", "did you mean 'wrong-number'"),
        ("filters: [{name: a, why: b}]", "needs a condition"),
        ("rules: [{name: a, pattern: '(', message: b}]", "no regular expression"),
        ("version: 2\nnew: 1", "version 2"),
    ],
)
def test_a_wrong_profile_is_explained(folder, text, cause):
    folder.write("profile/profile.yaml", text)
    with pytest.raises(InputError, match=cause):
        check(folder, PAGE, "--profile", "profile")


def test_a_profile_that_is_not_there_is_no_empty_one(folder):
    with pytest.raises(InputError, match="is no profile"):
        check(folder, PAGE, "--profile", "profile")
    folder.printed("content", "init", "profile")
    assert kinds(check(folder, PAGE, "--profile", "profile")) == FAULTS


def test_a_profile_of_version_1_keeps_its_meaning(folder):
    weights = {"bias": -4, "new=guarant": 8, "rule:unsupported-value": 1}
    folder.write(
        "p/support.json", {"version": 1, "threshold": 0.5, "weighs": ["rule:unsupported-value"], "weights": weights}
    )
    folder.write("p/learned.yaml", "version: 1\naliases: {CA: [California]}")
    doubted, sure = (
        trueloop.verify(page, {"state": "CA"}, profile="p") for page in ("In California, 77.", "Guaranteed.")
    )
    assert (doubted.findings, doubted.filtered[0].filter) == ((), "support")
    assert [(finding.kind, finding.confidence) for finding in sure.findings] == [("unsupported-claim", 0.98)]


def test_as_a_scorer(folder):
    folder.write("products/b.json", SOURCE)
    cases = [
        {"id": "a", "input": SOURCE, "output": "等待期90天。", "score": ["content"]},
        {"id": "b", "output": PAGE, "score": [{"content": {"source_file": "products/{{id}}.json"}}]},
        {"id": "c", "input": " ", "output": PAGE, "score": ["content"]},
    ]
    cases = folder.cases(folder.suite(cases).eval())
    assert [case["status"] for case in cases.values()] == ["passed", "failed", "error"]
    assert "2 findings" in cases["b"]["evidence"][0]["message"]


def test_a_contracts_report_has_the_same_tests_before_and_after_a_repair(folder):
    def outcomes(page):
        check(folder, page, "--junit", "out.xml")
        return {test.get("name"): len(test) for test in ElementTree.parse(folder.path / "out.xml").iter("testcase")}

    broken, repaired = outcomes(PAGE), outcomes("等待期90天。")
    assert broken.keys() == repaired.keys() and not any(repaired.values())
    assert [name for name, failed in broken.items() if failed] == ["numbers", "contradiction"]


def test_the_example_has_its_seven_faults(folder):
    shutil.copytree(EXAMPLE, folder.path, dirs_exist_ok=True)
    answer = folder.json("content", "check", "page.html", "--source", "product.json", "--profile", "profile")
    assert [text for _, text in kinds(answer)] == [
        "100%",
        "保证续保",
        "百分百理赔",
        "{{premium}}",
        "90天",
        "冷静期",
        "",
    ]


def test_the_examples_profile_has_a_rule_of_its_own_for_another_insurer():
    source = (EXAMPLE / "product.json").read_text(encoding="utf-8")
    pages = [f"本产品由{insurer}承保，等待期90天，免赔额1万元。" for insurer in ("云杉财产保险", "青禾人寿")]
    found = [trueloop.verify(page, source, profile=EXAMPLE / "profile").findings for page in pages]
    assert [[(each.kind, each.text) for each in own] for own in found] == [[], [("other-insurer", "青禾人寿")]]
