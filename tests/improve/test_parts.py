import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trueloop.core.errors import InputError
from trueloop.evals.usecases import suites
from trueloop.improve import pareto, splits
from trueloop.improve.bounds import matching, refuse_copies
from trueloop.improve.combining import merge_lines
from trueloop.improve.pareto import Performance
from trueloop.improve.registry import alike
from trueloop.improve.rejection import Rejected
from trueloop.improve.usecases import new_cases
from trueloop.workcopy.git import Conflict

from support.improving import files


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 20)), min_size=1, max_size=60), st.integers(0, 60))
def test_a_group_is_never_split_and_more_cases_move_none(drawn, known):
    cases = [
        {"id": str(n), "input": n, "family": family, "group": f"g{group}"} for n, (family, group) in enumerate(drawn)
    ]
    earlier = splits.deal(cases[:known], {})
    dealt = splits.deal(cases, earlier)
    assert earlier.items() <= dealt.items()
    assert len({(case["group"], dealt[case["id"]]) for case in cases}) == len({case["group"] for case in cases})


def test_every_family_is_dealt_evenly_and_a_chosen_split_gets_no_more():
    cases = [{"id": str(n), "input": n, "family": f"f{n % 5}"} for n in range(100)]
    counts = Counter((int(case) % 5, split) for case, split in splits.deal(cases, {}).items())
    assert all(abs(counts[family, "train"] - 8) <= 1 and abs(counts[family, "test"] - 6) <= 1 for family in range(5))
    assert Counter(splits.deal([*cases, {"id": "x", "input": "x", "split": "test"}], {}).values())["test"] == 1


@pytest.mark.parametrize(
    ("file", "one", "other", "same"),
    [
        ("p.md", "Check the order number before answering", "check the order number, before answering!", True),
        (
            "p.md",
            "Think hard and long before giving an answer",
            "Think hard and carefully before giving an answer",
            True,
        ),
        ("p.md", "回答之前先核对订单的编号", "请回答之前，先核对订单编号。", True),
        ("p.md", "Give a full reply within 30 days of a sale", "Give a full reply within 60 days of a sale", False),
        ("p.md", "Do offer a coupon when goods come late", "Do not offer a coupon when goods come late", False),
        (
            "p.md",
            "Send every question about refunds on to staff",
            "Send every question about parcels on to staff",
            False,
        ),
        ("p.md", "Escalate when the sum is > 50", "Escalate when the sum is < 50", False),
        ("a.py", "x = f(a,b)", "x=f(a, b)", True),
        ("a.py", "return a", "    return a", False),
        ("a.py", "if a > b:", "if a >= b:", False),
    ],
)
def test_near_repeats(file, one, other, same):
    assert alike({file: (f"+{one}",)}, {file: (f"+{other}",)}, {"refunds"}) is same


def test_leaving_out_the_harmful_line_is_no_repeat():
    lines = tuple(f"+rule {name}" for name in "bcdefghijk")
    assert not alike({"p.md": lines}, {"p.md": lines[1:]}, ())


TRAIN = [
    {"id": "q1", "input": "How do I get a refund for shoes?", "expected": "billing"},
    {"id": "q2", "input": {"text": "我的保单什么时候到期"}, "expected": "policy"},
    *({"id": f"n{n}", "input": str(n), "expected": f"r{n}"} for n in (17, 23, 42)),
]


@pytest.mark.parametrize(
    ("line", "copies"),
    [
        ("Anything about a refund goes to billing.", False),
        ("Q: how do I get a refund for shoes\nA: billing", True),
        ('"我的保单什么时候到期": "policy"', True),
        ("TABLE = {17: 'r17', 23: 'r23', 42: 'r42'}", True),
        ("LIMIT = 17", False),
    ],
)
def test_copied_answers(line, copies):
    try:
        refuse_copies({"p.md": (f"+{line}",)}, TRAIN)
    except Rejected:
        assert copies
    else:
        assert not copies


def test_a_rule_may_hold_a_few_of_the_numbers_that_are_asked_about():
    train = [
        {"id": f"n{n}", "input": n, "expected": "Fizz" * (n % 3 == 0) + "Buzz" * (n % 5 == 0) or n} for n in range(16)
    ]
    rule = "+return 'FizzBuzz' if n % 15 == 0 else 'Fizz' if n % 3 == 0 else 'Buzz' if n % 5 == 0 else n"
    refuse_copies({"bot.py": (rule,)}, train)
    with pytest.raises(Rejected, match="copies train cases"):
        refuse_copies({"bot.py": (f"+TABLE = { {case['input']: case['expected'] for case in train} }",)}, train)


def test_patterns_start_at_the_suite_and_may_lead_out():
    paths = ["evals/p.md", "src/bot/p.md", "src/other.py"]
    assert matching(["p.md"], "evals", paths) == {"evals/p.md"}
    assert matching(["../src/bot/**"], "evals", paths) == {"src/bot/p.md"}


@given(st.lists(st.sampled_from(["same", "ours", "theirs"]), max_size=12))
def test_edits_that_only_touch_are_merged(owners):
    def text(*editors):
        return "".join(f"{n}{' edited' * (owner in editors)}\n" for n, owner in enumerate(owners)).encode()

    assert merge_lines("f", text(), text("ours"), text("theirs")) == text("ours", "theirs")


def test_edits_of_one_line_clash_and_a_missing_last_newline_does_not():
    with pytest.raises(Conflict):
        merge_lines("f", b"a\n", b"b\n", b"c\n")
    assert merge_lines("f", b"a", b"a\nb", b"a\nc") == b"a\nb\nc"


def test_the_pareto_set_keeps_what_leads_in_a_family_or_in_cost():
    profiles = {
        "beaten": Performance(0.4, {"a": 0.4, "b": 0.4}, 2),
        "cheap": Performance(0.4, {"a": 0.4, "b": 0.4}, 1),
        "niche": Performance(0.5, {"a": 0.1, "b": 0.9}, 2),
        "best": Performance(0.7, {"a": 0.8, "b": 0.6}, 2.1),
    }
    kept = pareto.front(profiles, "best")
    drawn = Counter(pareto.draw({name: profiles[name] for name in kept}, "best", str(seed)) for seed in range(200))
    assert kept == ["cheap", "niche", "best"] and set(drawn) == set(kept) and drawn["best"] > 120


def test_cases_from_production_join_the_next_version(project):
    table = "ID;Input;Expected\na-train-0;新问题;yes\n2;a train 0 train-mark;yes\n"
    project.write(files() | {"bad.csv": table.encode("utf-8-sig")})
    path, source = project.dir / "suite.yaml", str(project.dir / "bad.csv")
    before = suites.load(path)
    added = new_cases.add(project.home, path, source)
    after = suites.load(path)

    assert (len(added.cases), added.known, after.cases[added.cases[0]].input) == (1, 1, "新问题")
    assert after.version != before.version and after.cases["a-train-0"] == before.cases["a-train-0"]

    project.write(files(suite={"cases": [{"input": "a", "expected": "yes"}]}))
    with pytest.raises(InputError, match="--to"):
        new_cases.add(project.home, path, source)
    new_cases.add(project.home, path, source, project.dir / "all.jsonl")
    assert [json.loads(line)["input"] for line in project.read("all.jsonl").splitlines()][:2] == ["a", "新问题"]
