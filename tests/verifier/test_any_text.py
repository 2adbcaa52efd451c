"""No text crashes the verifier, as a page or as a source."""

import json
import random
import re

import pytest

from trueloop.content.checked_page import CheckedPage
from trueloop.content.reports.findings import junit
from trueloop.content.reports.marked import marked_page
from trueloop.core.errors import InputError
from trueloop.verifier import Verifier
from trueloop.verifier.profile import Profile
from trueloop.verifier.searching import Searchable

from support.meaning import CONTRADICTED, FOLLOWS, OPEN, scripted

pytestmark = pytest.mark.slow

PIECES = [
    *"0123456789½¼¾²①٣零〇一两二五九十百千万亿点半成折年月日号时分天元",
    *"%‰$¥€.,，。:：-–~/+()[]{}<>|#*_`\\\"'&;!?@ \n\t\r",
    *"\0\x1b\x85\xa0\u200b\u202e\u2028\ud800\ufeff３ıİſKßǅ😀",
    *("百分之", "千分之", "1.000.000", "1.299,00", "1,000", " 000", "1 000", ".5", "9" * 40, "0.0", "1e999", "1.2E+99"),
    *(" and a half", "-and-a-half", "twenty", " million", "a dozen", " point ", "one", "ſix", "fıve", "half an hour"),
    *("2026-02-30", "13/13/2026", "2026年", "Sept", "ſep", "May ", "24:00", "9 pm", "noon"),
    *("下午", "o'clock", "1h30m"),
    *("Monday", "ſunday", "frıday", "周日", " to ", "至", "between ", " and ",),
    *("分别", "respectively", "与", "约", "零下"),
    *(" days", " GB", " kb", "°C", "℉", "W", "k", "M", "USD", "v1.2", "A-1", "a@b.co", "www.a.co", "400-800-1234"),
    *("<p>", "</p>", "<table>", "</table>", "<tr>", "<td>", "<th>", "<dd>", "<!--", "-->"),
    *("<meta name=title content='",),
    *("&amp;", "&#0;", "&#x110000;", "\\u00e9", "\\ud83d", "\\n", "|---|", "```", "## ", "- ", "**", "](", '": '),
    *("fee", "The fee is ", "等待期", "Basic", "no ", "不", "Ann Lee", "yes", "null", "由", "保险", "承保", "、"),
]  # fmt: skip


def text_of(chance, most):
    # Mostly neighbours in the list, since those combine into one value.
    near = chance.randrange(len(PIECES))
    pool = [*PIECES[max(0, near - 12) : near + 12], *chance.sample(PIECES, 12), *"135."]
    return "".join(chance.choices(pool, k=chance.randint(1, most)))


def source_of(chance, page):
    def leaf():
        return chance.choice([text_of(chance, 4), text_of(chance, 4), page, True, None, 0, 1e308, 10**400, -0.5, []])

    def record():
        return {chance.choice(["fee", "等待期", "Monday", text_of(chance, 3)]): leaf() for _ in range(3)}

    return chance.choice([text_of(chance, 20), record(), [record(), record()], {"a": record()}, json.dumps(record())])


@pytest.mark.parametrize("seed", range(4))
def test_any_page_and_source_get_a_verdict_or_a_refusal(seed, monkeypatch):
    scripted(monkeypatch, lambda premise, claim: (FOLLOWS, OPEN, CONTRADICTED)[len(premise + claim) % 3])
    chance, verifier, judged = random.Random(seed), Verifier(Profile().with_local_model(seed % 2 == 1)), 0
    for _ in range(400):
        page, name = text_of(chance, 14), chance.choice(["", "a.md", "a.html", "a.json"])
        source = source_of(chance, page)
        try:
            verification = verifier.verify(page, source, page_name=name)
        except InputError:
            continue
        judged += 1
        for finding in (*verification.findings, *verification.untied):
            assert finding.start is None or page[finding.start : finding.end] == finding.text, (page, source)
        json.dumps(verification.to_json())
        checked = CheckedPage(name, page, source, verification)
        marked_page(checked)
        junit([checked])
    assert judged > 300


def test_an_indexed_search_finds_what_a_plain_one_does():
    chance = random.Random(5)
    text = "".join(chance.choices("abcdefgh 天", k=60_000))
    searchable = Searchable(text)
    for _ in range(300):
        start = chance.choice([chance.randrange(len(text)), max(0, 2_000 * chance.randrange(31) - chance.randrange(9))])
        wanted = text[start : start + chance.choice([4, 6, 9, 2_500])] + chance.choice(["", "a"]) or "a"
        assert list(searchable.places(wanted)) == [at.start() for at in re.finditer(f"(?={wanted})", text)]


@pytest.mark.parametrize(
    ("said", "known"),
    [
        ("百分之3½", "3.5%"),
        ("百分之3 ½", "3.5%"),
        ("百分之1.000.000", "1000000%"),
        ("百分之1.299,50", "1299.5%"),
        ("千分之2 and a half", "0.25%"),
        ("百分之1 000", "1000%"),
    ],
)
def test_a_chinese_share_takes_figures_in_any_spelling(said, known):
    assert Verifier().verify(f"年利率为{said}。", {"年利率": known}).verdict == "clean"
    assert Verifier().verify(f"年利率为{said}。", {"年利率": "7%"}).verdict == "risky"


@pytest.mark.parametrize(("source", "verdict"), [("2.0GHzA75", "clean"), ("A 75", "clean"), ("A 75.1", "risky")])
def test_a_code_is_found_however_the_source_spaces_it(source, verdict):
    assert Verifier().verify("核心是A75。", f"核心：{source}").verdict == verdict
