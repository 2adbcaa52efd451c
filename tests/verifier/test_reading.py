"""Properties of the readers: values in any spelling, and offsets that hold whatever the markup."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.content.checked_page import CheckedPage
from trueloop.content.reports.marked import marked_page
from trueloop.core.errors import InputError
from trueloop.verifier import verify
from trueloop.verifier.filters import merge
from trueloop.verifier.finding import Finding
from trueloop.verifier.values import values

pytestmark = pytest.mark.slow

DIGITS = "零一二三四五六七八九"


def in_chinese(number):
    for size, name in ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if number >= size:
            high, low = divmod(number, size)
            return in_chinese(high) + name + ("零" * (low < size // 10) + in_chinese(low) if low else "")
    return DIGITS[number]


@given(st.integers(1, 10**10))
def test_a_number_is_read_alike_in_every_spelling(number):
    spellings = [f"{number:,}元", f"{in_chinese(number)}元", f"{number / 10_000:.4f}万元", f"RMB {number:,}.00"]
    assert [values(text)[0].number for text in spellings] == pytest.approx([number] * 4, rel=1e-12)


@settings(max_examples=40)
@given(st.integers(1, 10**7), st.integers(1, 10**7))
def test_an_amount_passes_exactly_when_it_is_the_sources(known, said):
    for number in (known, said):
        assert bool(verify(f"保费为{in_chinese(number)}元。", {"保费": known}).findings) == (number != known)


BITS = [
    *("<p>", "</p>", "<table>", "</table>", "<tr>", "<td>", "<th>", "<li>", "<dd>", "<h2>", "<!--", "-->", "<script>"),
    *(
        "&amp;",
        "&#x4e00;",
        "<b",
        "\n",
        "\r\n",
        "\n\n",
        "|",
        "|---|",
        "# ",
        "- ",
        "**",
        "```",
        "[a](",
        ")",
        "{",
        "}",
        "[",
    ),
    *(
        '"',
        '":',
        ",",
        "\\u4e2d",
        "\\ud83d",
        "。",
        ". ",
        " ",
        "：",
        "?",
        "İ",
        "😀",
        "９０",
        "15",
        "0",
        "天",
        "万",
        "点",
        "月",
    ),
    *(
        "至",
        "-",
        "$",
        "%",
        "等待期",
        "不",
        "续保",
        "not ",
        "Monday",
        " to ",
        "9 am",
        "12:30",
        "二",
        "百分之",
        "null",
        "between ",
    ),
]
SOURCE = {
    "等待期": "30天",
    "续保": False,
    "hours": {"Monday": "9:00-17:00"},
    "notes": "It is not open. 等待期不是45天。" * 4,
}


@settings(max_examples=300)
@given(st.lists(st.sampled_from(BITS), max_size=25).map("".join), st.sampled_from(["a.html", "a.md", "a.json"]))
def test_any_text_gets_findings_that_quote_it_exactly(page, name):
    verification = verify(page, SOURCE, page_name=name)
    for finding in (*verification.findings, *(each.finding for each in verification.filtered)):
        assert finding.text == ("" if finding.start is None else page[finding.start : finding.end])
    assert marked_page(CheckedPage(name, page, SOURCE, verification)).verdict == verification.verdict
    assert verify("等待期30天。", {"备注": page, "等待期": "30天"}).findings == ()


def test_offsets_are_those_of_the_file():
    page = "<p>😀&nbsp;A&amp;B\r\n等待期<b>６０</b>天</p>"
    (finding,) = verify(page, SOURCE).findings
    assert (finding.start, finding.text) == (page.index("６"), "６０</b>天")


def found(start, end, by, severity="medium"):
    return Finding(start, end, "x" * (end - start), "k", "m", severity, by=(by,))


def test_overlapping_findings_become_the_most_exact_and_name_all_finders():
    merged = merge([found(0, 40, "judge:a"), found(5, 9, "rule:b"), found(20, 24, "rule:c"), found(50, 55, "judge:a")])
    assert [(f.start, f.by) for f in merged] == [
        (5, ("rule:b", "judge:a")),
        (20, ("rule:c", "judge:a")),
        (50, ("judge:a",)),
    ]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 12), st.sampled_from(["high", "low"])), max_size=8))
def test_merging_loses_no_finding_and_leaves_no_overlap(spans):
    findings = [found(start, start + size, f"judge:{n}", severity) for n, (start, size, severity) in enumerate(spans)]
    merged = merge(findings)
    assert all(any(f.by[0] in kept.by and kept.overlaps(f.start, f.end) for kept in merged) for f in findings)
    assert not any(a.overlaps(b.start, b.end) for a in merged for b in merged if a is not b)


def test_a_large_page_is_checked_and_one_past_the_limit_is_refused():
    heavy = f'<p>等待期60天。</p><img src="data:image/png;base64,{"A" * 10_000_000}">'
    assert [finding.text for finding in verify(heavy, SOURCE).findings] == ["60天"]
    with pytest.raises(InputError, match="limit of 1,000,000 characters"):
        verify("word " * 2_000_000, SOURCE)


def test_a_source_that_is_nested_too_deeply_is_refused():
    with pytest.raises(InputError, match="nested deeper"):
        verify("Fine.", '{"a":' * 60 + "1" + "}" * 60)
