"""What a reader sees of an HTML page, and what is wrong with its markup."""

import pytest

from trueloop.verifier.markup import read_page


def read(raw):
    page = read_page(raw, "page.html")
    return page.text.splitlines(), [(flaw.rule, raw[flaw.start : flaw.end]) for flaw in page.flaws]


@pytest.mark.parametrize(
    ("raw", "lines"),
    [
        ("<p>age < 18 &amp; AT&T &#x41; &# 5;</p><p>next</p>", ["age < 18 & AT&T A &# 5;", "next"]),
        ("<p onclick=\"if (a<b) go('>')\" title='a > b'>text</p>", ["text"]),
        ("<p>a</p><script>if (a<b) write('<p>x')</script><svg><text>1</text></svg><p>b</p>", ["a", "b"]),
        ("<?xml version='1.0'?><!DOCTYPE html><![if IE]><![odd[ x ]]><P>a</P>", ["a"]),
        (f"<p>&#{'9' * 5000};</p>", [f"&#{'9' * 5000};"]),
        (f"<img src=data:image/png;base64,{'A/' * 20_000}><p>a</p>", ["a"]),
        ("<p>a <", ["a <"]),
    ],
    ids=range(7),
)
def test_sound_markup_shows_its_text_and_has_no_flaw(raw, lines):
    assert read(raw) == (lines, [])


@pytest.mark.parametrize(
    ("rest", "flaw"),
    [
        ('<a href="x', ("broken-markup", '<a href="x')),
        ('<a href="x" <p>b</p>', ("broken-markup", '<a href="x" ')),
        ("</b <p>b</p>", ("broken-markup", "</b ")),
        ("<i" + " a" * 20_000 + ">", ("broken-markup", "<i" + " a" * 100)),
        ("<script>let a", ("broken-markup", "<script>")),
        ("<!-- a > b", ("leftover-comment", "<!-- a > b")),
        ("<!-- a > b -->c", ("leftover-comment", "<!-- a > b -->")),
        ("<img src=undefined>", ("broken-link", "<img src=undefined>")),
    ],
    ids=range(8),
)
def test_a_flaw_is_found_at_its_place_in_the_file(rest, flaw):
    lines, flaws = read(f"<p>😀&nbsp;\r\n一</p>\n{rest}")
    assert (lines[0][-1], flaws) == ("一", [flaw])
