"""A page is read as its reader sees it, and values as they are meant."""

import pytest

from trueloop.verifier import Verifier, verify
from trueloop.verifier.finding import Finding
from trueloop.verifier.profile import Profile
from trueloop.verifier.samples import Sample
from trueloop.verifier.voting import votes_for

WAIT = "The wait is 90 days. The fee is $12. It began on 2026-03-04. The room has 20 m²."
PLANS = {"plans": [{"plan": "Basic", "premium": "$40"}, {"plan": "Plus", "premium": "$65"}]}
SALES = "Sales were $80 million last year. Sales are $100 million this year. Exports are $30 million of sales."


@pytest.mark.parametrize(
    ("source", "page"),
    [
        (WAIT, "<p>It began on March&nbsp;4,\n    2026.</p>"),
        (WAIT, "The fee is $12<sup>3</sup>. The wait is 90 days.[^4]\n\n[^4]: Timetable\n"),
        (WAIT, '<p>The fee is $12<sup><a href="#n">[3]</a></sup>, for 20 m<sup>2</sup>.</p>'),
        (WAIT, '{"text": "The fee is $12<sup>3</sup>."}'),
        (WAIT, "The wait is 90 days [7-9], and the fee is $12 [1, 2].³"),
        (WAIT, 'The fee is $12. <img src="a.png" alt="age < 18">'),
        (WAIT, '<p>The fee is $12. <img src="a.png" alt="age < 18"></p>'),
        (WAIT, "Pass `**kwargs` or `null`, and **wait** 90 days."),
        (WAIT, "<p>Pass <code>null</code> and wait for days.</p>"),
        ("The wait is 90\xa0days.", "The wait is 90 days."),
        ("It raised $500,000.", "It raised half a million dollars."),
        ("Sales rose in the third quarter.", "Sales rose in Q3."),
        ("Q3营收上升。", "第三季度营收上升。"),
        ({"area": 1250.5}, "The area is 1&nbsp;250,5."),
        ("It costs £10 and weighs 4 lb.", "It costs 10 pounds and weighs 4 pounds."),
        ("It costs C$10.", "It costs $10."),
        (PLANS, "The Plus premium is $25 more than Basic."),
        (PLANS, "Basic and Plus come to $105 together."),
        (SALES, "Sales rose 25% this year, up $20 million."),
        (SALES, "Exports are 30% of sales."),
        (WAIT, "It began on March\n4, 2026."),
        (WAIT, '<p>The fee is $12<a href="#fn3">3</a>, and the wait <a href="#terms">90</a> days.</p>'),
        ("It raised $250,000.", "It raised a quarter of a million dollars."),
        (PLANS, "Basic and Plus have a premium of $105 in total."),
        ([{"版本": "基础版", "价格": "100元"}, {"版本": "专业版", "价格": "125元"}], "专业版比基础版贵25元。"),
        ({"first_year": {"fee": 30}, "month_to_month_price": 12}, "The fee is $30. The price is $12."),
        ({"results_usd_m": {"revenue": 120, "eps": 1.25}}, "Revenue was $120 million, and EPS $1.25."),
        ({"memory": "-15%"}, "It uses 15% less memory."),
    ],
)
def test_an_honest_page_passes(source, page):
    assert verify(page, source).findings == ()


@pytest.mark.parametrize(
    ("source", "marked"),
    [
        (WAIT, "<p>The wait is «90&nbsp;months».</p>"),
        (WAIT, "<p>The wait is «90\n      months».</p>"),
        (WAIT, "<p>The wait is «90<br>months».</p>"),
        (WAIT, "<p>The wait is <b>«90 </b> months».</p>"),
        (WAIT, "The wait is «90\nmonths»."),
        ("The wait is 90\ndays.", "The wait is «90 months»."),
        (WAIT, "The fee is «$13»<sup>2</sup>."),
        (WAIT, "The fee is «₹12»."),
        (WAIT, "The fee is «12 pounds»."),
        (WAIT, "The fee is «C$12»."),
        ("Sales rose in Q3.", "Sales rose in the «second quarter»."),
        (PLANS, "The Plus premium is «$35» more than Basic."),
        (PLANS, "The Plus premium is «$105»."),
        (SALES, "Sales rose «20%» this year."),
        (WAIT, "> The wait is «90\n> months»."),
        (WAIT, "The wait is «90\\\nmonths»."),
        (WAIT, '<p>The wait is <a href="#terms">«30</a> days».</p>'),
        (WAIT, "The fee is «Rs 12»."),
        (WAIT, "The fee is «12 kr»."),
        (WAIT, "The fee is «12 zł»."),
        ("Revenue rose from $100 million to $125 million.", "Revenue fell by «$25 million»."),
        ({"最低工作温度": "-20℃"}, "最低工作温度为«20℃»。"),
        ({"min_temperature": "-20°C"}, "It works down to «20°C»."),
        ({"revenue_change": "-3%"}, "Revenue rose «3%» on lower costs."),
        ({"address": "5 Main St, Oslo"}, "The store is in «Stockholm»."),
    ],
)
def test_a_fault_is_found_in_its_place(source, marked):
    findings = verify(marked.replace("«", "").replace("»", ""), source).findings
    assert [(each.start, each.end) for each in findings] == [(marked.index("«"), marked.index("»") - 1)]


def test_a_field_after_a_long_line_is_no_part_of_it():
    source = "about: a small plan for people who travel only now and then\nfee: $9\nrefund: $20"
    assert [(each.kind, each.field) for each in verify("The fee is $20.", source).findings] == [("wrong-field", "fee")]


def test_a_line_break_in_a_json_string_ends_a_claim():
    reading = Verifier().read('{"body": "No fee \\n\\n Dental is covered"}', WAIT)
    assert [claim.text for claim in reading.claims] == ["body: No fee", "Dental is covered"]


def test_judges_of_the_same_question_vote_and_those_of_one_dimension_do_not():
    page = "It is red. It is fast. It is new."
    votes = {"red": ["a", "b", "c"], "fast": ["d"], "new": ["terms"]}
    judged = [
        Finding(page.index(word), page.index(word) + len(word), word, "recorded", "No.", by=(f"judge:{judge}",))
        for word, judges in votes.items()
        for judge in judges
    ]
    table = [Sample("a", page, page, recorded=tuple(judged)), Sample("b", page, page)]
    verifier = Verifier(Profile().with_default_votes(votes_for(table)))
    verification = verifier.examine(verifier.read(page, page), judged).conclude(None)
    assert [each.text for each in verification.findings] == ["red", "new"]
    assert [(each.finding.text, each.filter) for each in verification.filtered] == [("fast", "outvoted")]
