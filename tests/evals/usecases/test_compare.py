import pytest

from trueloop.core.errors import InputError

from support.suites import echoes, recorded

pytestmark = pytest.mark.slow


def version(folder, failing, size=200, label="v", change=lambda cases: None, **keys):
    cases = recorded(*(number not in failing for number in range(size)))
    change(cases)
    return folder.suite(cases, **keys).eval("--label", label)["id"]


def test_gain_is_told_from_noise(folder):
    base, shuffled, gain = (version(folder, failing) for failing in (range(40), range(11, 50), range(10)))
    noise = folder.json("compare", base, shuffled)
    assert (noise["verdict"], len(noise["fixed"]), len(noise["broken"]), folder.exit) == ("undecided", 11, 10, 0)
    assert noise["cases_needed"] > 200
    assert noise["interval"][0] < 0 < noise["interval"][1]
    assert (folder.json("compare", base, gain)["verdict"], noise["same_suite"]) == ("better", True)
    assert (folder.json("compare", gain, base)["verdict"], folder.exit) == ("worse", 1)


@pytest.mark.parametrize(
    ("label", "objection"), [({"family": "legal"}, "families"), ({"split": "protected"}, "protected")]
)
def test_a_gain_that_harms_a_family_or_a_protected_case_is_not_better(folder, label, objection):
    def mark(cases):
        for case in cases[190:]:
            case |= label

    view = folder.json(
        "compare", version(folder, range(60), change=mark), version(folder, range(190, 200), change=mark)
    )
    assert (view["verdict"], view["difference"]) == ("undecided", pytest.approx(0.25))
    assert objection in view["notes"][0]


def test_cases_of_one_group_have_one_vote(folder):
    def group(cases):
        for case in cases[:30]:
            case["group"] = "one document"

    runs = version(folder, range(30), change=group), version(folder, (), change=group)
    assert folder.json("compare", *runs)["verdict"] == "undecided"


def test_removing_or_easing_the_hard_cases_is_no_gain(folder):
    def ease(cases):
        for case in cases[:20]:
            case["expected"] = "no"
        del cases[20:40]

    view = folder.json("compare", version(folder, range(40)), version(folder, range(40), change=ease))
    assert (view["verdict"], view["cases"], view["fixed"], view["same_suite"]) == ("undecided", 160, [], False)
    assert "the suite versions differ" in view["notes"][0]
    assert len(view["not_compared"]) == 40


def test_another_scorer_leaves_nothing_to_compare_until_rescored(folder):
    base, new = version(folder, range(40)), version(folder, range(40), score=[{"contains_any": ["yes", "no"]}])
    view = folder.json("compare", base, new)
    assert (view["verdict"], view["cases"], folder.exit) == ("undecided", 0, 3)
    assert "no cases to compare" in folder.printed("compare", base, new)
    view = folder.json("compare", folder.json("rescore", base)["id"], new)
    assert (view["cases"], view["difference"], view["same_suite"]) == (200, 0, True)


def test_cost_and_errors_are_compared(folder):
    bot = "def answer(text, trial):\n    trial.usage(usd={})\n    assert text != {!r}\n    return text"
    runs = [folder.suite(echoes(*"abcd"), bot.format(*each)).eval()["id"] for each in ((1, ""), (3, "a"))]
    view = folder.json("compare", *runs)
    assert (view["cost"], view["error_rate"]) == ({"before": 1, "after": 3}, {"before": 0, "after": 0.25})


def test_a_suites_file_gives_a_table_of_its_versions(folder):
    for label, failing in (("one", range(40)), ("<two>", range(10)), ("three", range(11))):
        version(folder, failing, label=label)
    view = folder.json("compare", "suite.yaml", "--html", "table.html", "--markdown", "table.md")
    assert [row["change"] and row["change"]["verdict"] for row in view["runs"]] == [None, "better", "undecided"]
    assert "&lt;two&gt;" in (folder.path / "table.html").read_text()
    assert "better: 30 fixed, 0 broken" in (folder.path / "table.md").read_text()
    assert "three" in folder.printed("compare", "suite.yaml")


def test_a_run_of_one_case_is_no_version_of_its_suite(folder):
    suite = folder.suite(echoes(*"abcd"), "def answer(text):\n    return text")
    whole = [suite.eval()["id"] for _ in range(2)]
    suite.eval("--case", "c1")
    assert [run["id"] for run in folder.json("compare", "suite.yaml")["runs"]] == whole


def test_a_family_too_small_to_tell_says_so(folder):
    def mark(cases):
        for number, case in enumerate(cases):
            case["family"] = "small" if number < 4 else "large"

    runs = (version(folder, failing, 20, label, mark) for label, failing in (("old", range(4)), ("new", ())))
    printed = folder.printed("compare", *runs)
    assert all(words in printed for words in ("(old) →", "undecided: too few cases", "same score"))


def test_a_run_that_lacks_trials_is_never_better(folder):
    base, stopped = version(folder, range(200)), version(folder, range(100), stages=[50])
    view = folder.json("compare", base, stopped)
    assert (view["verdict"], view["cases"], view["p"] < 0.001) == ("undecided", 50, True)


def test_a_comparison_leads_with_the_errors_of_a_run_that_mostly_erred(folder):
    runs = [
        folder.suite(echoes(*"abc"), f"answer = lambda text: {result}").eval()["id"] for result in ("1 / 0", "text")
    ]
    assert "most trials erred before" in folder.printed("compare", *runs).splitlines()[1]


def test_a_baseline_travels_as_one_file_and_a_large_fall_is_for_a_person(folder, monkeypatch, tmp_path):
    folder.suite(recorded(*[True] * 24, *[False] * 6)).eval("--baseline", "base.json")
    monkeypatch.setenv("TRUELOOP_HOME", str(tmp_path / "another machine"))
    folder.suite(recorded(*[False] * 10, *[True] * 17, *[False] * 3)).eval()
    report = folder.json("compare", "base.json", "suite.yaml")
    assert (report["verdict"], round(report["after"], 2), len(report["broken"]), folder.exit) == (
        "undecided",
        0.57,
        10,
        3,
    )
    assert len(folder.json("list")["items"]) == 1
    with pytest.raises(InputError, match="is no baseline"):
        folder.json("compare", folder.write("other.json", {"id": 1}), "suite.yaml")


@pytest.mark.parametrize(("cases", "lost", "exit"), [(30, 0, 1), (400, 1, 0), (400, 12, 1)])
def test_a_margin_must_be_shown_to_hold(cases, lost, exit, folder):
    runs = [folder.suite(recorded(*[False] * each, *[True] * (cases - each))).eval()["id"] for each in (0, lost)]
    assert (folder.json("compare", *runs, "--margin", 0.03)["margin"]["holds"], folder.exit) == (not exit, exit)


def test_a_few_cases_that_hardly_move_show_no_margin(folder):
    folder.write("judge.py", "def grade(output):\n    return float(output)\n")

    def run(*outputs):
        cases = [{"id": f"c{number}", "input": number, "output": output} for number, output in enumerate(outputs)]
        return folder.suite(cases, score=[{"python": "judge:grade"}]).eval()["id"]

    report = folder.json("compare", run(0.9, 0.9, 0.9), run(0.9, 0.9, 0.89), "--margin", 0.03)
    assert (report["margin"]["holds"], folder.exit) == (False, 1)
