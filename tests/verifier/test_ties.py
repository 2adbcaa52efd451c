"""A page is clean only if a swap of its values would have been seen."""

import itertools
import random

import pytest

import trueloop

PERIODS = {"waiting_period": "90 days", "cooling_off": "15 days"}
CHINESE = {"等待期": "90天", "犹豫期": "15天"}
PLANS = [{"plan": "Basic", "premium": "$50"}, {"plan": "Plus", "premium": "$90"}]
ROWS = [{"plan": "Basic", "premium": "$50", "excess": "$500"}, {"plan": "Plus", "premium": "$90", "excess": "$100"}]
SWAPPED = "等待期为15天，犹豫期为90天。"


@pytest.mark.parametrize(
    ("page", "source"),
    [
        (SWAPPED, PERIODS),
        ("等待期为15天。", PERIODS),
        (SWAPPED, {"waiting_period": 90, "cooling_off": 15}),
        (SWAPPED, {"wp": "90天", "co": "15天"}),
        (SWAPPED, "The waiting period is 90 days, and the cooling-off period is 15 days."),
        ("等待期为12个月，保障期为90天。", {"waiting_period": "90 days", "term": "12 months"}),
        ("The waiting period is 15 days, and the cooling-off period is 90 days.", CHINESE),
        ("Le délai de carence est de 15 jours.", PERIODS),
        ("Cover starts after 15 days. You may cancel within 90 days.", PERIODS),
        ("The waiting period is 90 days, and you may cancel within 90 days.", PERIODS),
        ("The waiting period and the cooling-off are 15 and 90 days respectively.", PERIODS),
        ("等待期和犹豫期分别为15天和90天。", CHINESE),
        ("等待期、犹豫期为15天、90天。", CHINESE),
        ("## Waiting period and cooling-off\n\nCover starts after 15 days.", PERIODS),
        ("基础版每月$90，升级版每月$50。", PLANS),
        ("The premium is $90.", ROWS),
        ("生效日为2027年3月1日。", {"starts": "2026-03-01", "ends": "2027-03-01"}),
        ("理赔请拨打400-800-1234。", {"sales": "400-800-1234", "claims": "400-800-5678"}),
    ],
)
def test_a_value_that_nothing_ties_to_its_field_is_unverified(page, source):
    verification = trueloop.verify(page, source)
    assert (verification.verdict, verification.findings) == ("unverified", ())
    assert all(page[value.start : value.end] == value.text for value in verification.untied)
    assert "fields:" in verification.gaps[0]


@pytest.mark.parametrize(
    ("page", "source"),
    [
        ("The waiting period is 90 days, and the cooling-off period is 15 days.", PERIODS),
        ("The waiting period, which applies to all, is 90 days.", PERIODS),
        ("The waiting period is 90 days, and you may cancel within 15 days.", PERIODS),
        ("The waiting period and the cooling-off are 90 and 15 days respectively.", PERIODS),
        ("等待期和犹豫期分别为90天和15天。", CHINESE),
        ("等待期与犹豫期分别为90天、15天。", CHINESE),
        ("<dl><dt>等待期</dt><dd>90天</dd></dl><p>犹豫期</p><p>15天</p>", CHINESE),
        ("## Waiting period\n\nIt lasts 90 days.", PERIODS),
        ("90天等待期，15天犹豫期。", CHINESE),
        ("等待期为90天，保费为$50。", {"waiting_period": "90 days", "premium": "$50"}),
        ("等待期和犹豫期都是30天。", {"waiting_period": "30 days", "cooling_off": "30 days"}),
        ("投保年龄18至60周岁。", {"age": "18-60 years"}),
        ("请致电400-800-1234。", {"phone": "400-800-1234", "mail": "help@shop.example"}),
        ("The fee is $9.", {"fee": "$9", "late_fee": "$20"}),
        ("It has 4 stars.", {"shop_stars": 4, "reviews": [{"review_stars": 5}, {"review_stars": 1}]}),
        ("Basic costs $50, and Plus $90.", PLANS),
        ("## Plus\n\nThe premium is $90. Its excess is $100.", ROWS),
        ("| plan | premium | excess |\n|---|---|---|\n| Basic | $50 | $500 |\n| Plus | $90 | $100 |", ROWS),
        ("1. Apply online.\n\nSee step 2 for more.", {"adults": 2, "children": 3}),
        ("It is open on Mondays from 9 am to 5 pm.", {"hours": {"Monday": "9:00-17:00", "Tuesday": "10:00-18:00"}}),
        ("Sales grew to $5 million.", "Sales reached $5 million. Costs were $3 million."),
    ],
)
def test_a_page_whose_values_are_tied_or_cannot_be_swapped_is_clean(page, source):
    verification = trueloop.verify(page, source)
    assert (verification.verdict, verification.gaps) == ("clean", [])


def test_no_shuffle_of_the_values_is_clean_whatever_the_fields_are_called():
    chance = random.Random(12)
    called = {
        "waiting_period": ["The waiting period is {}.", "Cover starts after {}.", "等待期为{}。"],
        "cooling_off": ["The cooling-off is {}.", "You may cancel within {}.", "犹豫期为{}。"],
        "grace_period": ["The grace period is {}.", "You may pay late by {}.", "宽限期为{}。"],
    }
    for _ in range(30):
        truth = [f"{days} days" for days in chance.sample(range(10, 200), 3)]
        wording = " ".join(chance.choice(ways) for ways in called.values())
        for order in list(itertools.permutations(truth))[1:]:
            page = wording.format(*order)
            assert trueloop.verify(page, dict(zip(called, truth, strict=True))).verdict != "clean", page
