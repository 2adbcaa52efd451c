"""What the local model is asked, and what is made of its answers. A script stands in for it."""

import pytest

from trueloop.verifier.meaning import model

from support.meaning import CONTRADICTED, FOLLOWS, OPEN, scripted

REPORT = "Sales in Europe fell last year. The board may raise the dividend. Ana Ruiz is the chief executive."
PLANS = [
    {"plan": "Team", "audit_log": False, "apps": ["Mail", "Chat"]},
    {"plan": "Business", "audit_log": True, "apps": ["Mail", "Chat", "Wiki"]},
]


@pytest.mark.parametrize(
    ("source", "page", "premise"),
    [
        (REPORT, "European sales dropped last year.", "Sales in Europe fell last year."),
        (REPORT, "Sales fell, says chief Ana Ruiz.",
         "Sales in Europe fell last year. Ana Ruiz is the chief executive."),
        ("合肥工厂已投产；越南工厂尚未投产。", "合肥工厂已经开工。", "合肥工厂已投产。"),
        ("Agent: Good morning to you, and thanks so much for calling us again today. The plan has dental cover.",
         "The plan covers dental work.", "Agent: The plan has dental cover."),
        ("Exclusions\n- Flood damage\n- Theft of bicycles\n", "We pay for flood damage.",
         "Not covered or included: Flood damage."),
        ({"touch": False, "weight": "2 kg", "gps": True}, "It has a touchscreen and GPS.",
         "It has no touch. It has gps."),
        ({"pets_allowed": False, "rooms": 9}, "Pets are welcome.", "Pets is not allowed."),
        ({"upgradeable": {"memory": False}}, "Add memory later.", "upgradeable: The memory is not upgradeable."),
        ({"需要体检": False, "期限": "1年"}, "投保需要体检。", "不需要体检。"),
        ({"责任免除": ["既往症", "整形"], "期限": "1年"}, "既往症可以报销。", "既往症、整形除外，不在范围内。"),
        ("# Basic\nIt has no backups.\n# Pro\nIt keeps backups.", "Pro has backups.", "Pro: It keeps backups."),
        ("# Exclusions\nThese always apply.\n- Floods\n- Wars", "Floods are paid.", "Not covered or included: Floods."),
        ("The committee, which met twice in the spring, did not\napprove the plan. It ended.", "The plan was approved.",
         "The committee, which met twice in the spring, did not approve the plan."),
        ("# Fees excluding tax\nA stay is free.", "Stays are free.", "Fees excluding tax: A stay is free."),
        ({"excluding_tax": "free", "size": "big"}, "It is free of tax.", "The excluding tax is free."),
        ([{"plan": "Pro", "fee": "$9"}, {"plan": "Pro Max", "fee": "$12"}], "Pro costs $12.", "Pro: The fee is $9."),
        ([{"plan": "Pro", "fee": "$9"}, {"plan": "Pro Max", "fee": "$12"}], "Pro Max costs $9.",
         "Pro Max: The fee is $12."),
        (PLANS, "Business keeps an audit log.", "Business: It has audit log."),
        (PLANS, "## Team\n\nYou get an audit log.", "Team: It has no audit log."),
        (PLANS, "Team is small. It has the Wiki app.", "Team: The apps are Mail, Chat."),
        ({"check_in": "15:00", "fee": 14}, "Check in at 3 pm.", "The check in is 3 pm."),
        ({"parking": {"eur_per_day": 14}}, "Parking is €14 a day.", "parking: It is €14 per day."),
        ("轮渡每日7时至19时运营。", "轮渡每天7时到19时开行。", "轮渡每日7时至19时运营。"),
        ("Sessions time out after 30 s.", "Sessions time out after 30 minutes.", "Sessions time out after 30 s."),
    ],
)  # fmt: skip
def test_a_claim_is_read_beside_the_fewest_statements_that_will_do(monkeypatch, source, page, premise):
    script = scripted(monkeypatch, lambda premise, claim: FOLLOWS)
    script.verify(page, source)
    assert [asked for asked, claim in script.asked if page.endswith(claim)] == [premise]


def test_a_row_far_down_a_long_table_is_found_by_its_name_and_its_column(monkeypatch):
    rows = [{"plan": "Basic", "colour": "red", "region": "north"}] * 500
    script = scripted(monkeypatch, lambda premise, claim: FOLLOWS)
    script.verify("Zenith is for the east region.", [*rows, {"plan": "Zenith", "colour": "red", "region": "west"}])
    assert script.asked == [("Zenith: The region is west.", "Zenith is for the east region.")]


def test_an_item_is_read_with_what_leads_in_to_its_list_on_the_page_and_in_the_source(monkeypatch):
    script = scripted(monkeypatch, lambda premise, claim: FOLLOWS)
    script.verify("## We pay for\n\n- Floods", "## Not in the plan\n\n- Floods\n- Wars", source_name="terms.md")
    assert script.asked == [("Not in the plan: Floods.", "We pay for: Floods")]


def test_what_asserts_nothing_is_not_read_nor_is_a_copy_or_a_timetable(monkeypatch):
    script = scripted(monkeypatch, lambda premise, claim: CONTRADICTED)
    page = "# Our results\n\nDid sales fall? Sales in Europe fell last year.\n\n```\nsales rose again\n```\n"
    assert script.verify(page, REPORT).findings == ()
    assert script.verify("We open on Monday at 9 am.", {"Monday": "9:00-17:00"}).findings == ()
    assert script.verify("Sales in Europe fell last year [7-9].", REPORT).findings == ()
    assert script.asked == []
    source = {"Monday": "9:00-17:00", "rule": "Dogs are banned from the cafe garden."}
    assert script.verify("Dogs use the cafe garden daily.", source).verdict == "risky"


@pytest.mark.parametrize(
    ("source", "question", "said", "yes", "no"),
    [
        ("The drug is not safe.", "Is the drug safe?", "the drug safe", " Yes", " No"),
        ("我们不保既往症。", "问：保既往症吗？", "保既往症", "\n\n答：保", "\n\n答：不"),
    ],
)
def test_a_question_is_read_with_its_yes_or_no(monkeypatch, source, question, said, yes, no):
    script = scripted(monkeypatch, lambda premise, claim: CONTRADICTED if claim == said else FOLLOWS)
    assert [finding.text for finding in script.verify(f"{question}{yes}。", source).findings] == [question + yes]
    assert script.verify(f"{question}{no}。", source).findings == ()


@pytest.mark.parametrize(
    ("at_first", "beside_more", "verdict"),
    [
        (OPEN, model.Chances(0.6, 0), "clean"),
        (CONTRADICTED, model.Chances(0.6, 0), "risky"),
        (CONTRADICTED, FOLLOWS, "clean"),
        (FOLLOWS, CONTRADICTED, "clean"),
    ],
)
def test_a_claim_that_does_not_follow_is_read_again_beside_more(monkeypatch, at_first, beside_more, verdict):
    script = scripted(monkeypatch, lambda premise, claim: beside_more if "board" in premise else at_first)
    assert script.verify("Sales in Europe rose last year.", REPORT).verdict == verdict


def test_long_texts_in_a_record_are_read_as_prose_but_reviews_are_not_summed_up(monkeypatch):
    script, page = scripted(monkeypatch, lambda premise, claim: OPEN), "Guests praise the friendly, quick staff."
    texts = ["The rooms are small. " * 5, "The food is good. " * 5]
    assert script.verify(page, {"name": "Ada", "passages": texts}).verdict == "risky"
    of_reviews = script.verify(page, {"name": "Ada", "reviews": texts})
    assert of_reviews.verdict == "clean" and "reviews" in of_reviews.not_checked[0]


@pytest.mark.parametrize(
    ("source", "marked", "chances", "kind", "fact"),
    [
        (REPORT, "Sales in Europe «rose» last year.", CONTRADICTED, "contradicted-claim", "Sales in Europe fell"),
        (REPORT, "Ana Ruiz is the chief, and sales in Europe «rose».", CONTRADICTED, "contradicted-claim", "Sales"),
        (REPORT, "Sales in Europe fell, and «Ana Ruiz is not the chief».", CONTRADICTED, "flipped-negation", "Ana"),
        (REPORT, "Sales in Europe fell last year, «hurt by a long rail strike».", OPEN, "unsupported-claim", "Sales"),
        (REPORT, "The board «will» raise the dividend.", FOLLOWS, "overstated-claim", "The board may raise"),
        ("Some rooms have a bath.", "«Every» room has a bath.", FOLLOWS, "overstated-claim", "Some rooms"),
        ({"color": "red", "touch": False}, "A red «touchscreen».", CONTRADICTED, "contradicted-claim", "touch: false"),
        ("公司可能提高股息。", "公司«一定»提高股息。", FOLLOWS, "overstated-claim", "公司可能提高股息。"),
        ("保费按年缴纳，牙科治疗不在保障范围内。", "保费按年缴纳，«牙科治疗在保障范围内»。",
         CONTRADICTED, "flipped-negation", "保费"),
    ],
)  # fmt: skip
def test_a_finding_marks_the_words_that_differ_and_quotes_the_source(monkeypatch, source, marked, chances, kind, fact):
    start, end = marked.index("«"), marked.index("»") - 1
    page = marked.replace("«", "").replace("»", "")
    script = scripted(monkeypatch, lambda premise, claim: chances if page[start:end] in claim else FOLLOWS)
    (finding,) = script.verify(page, source).findings
    assert (finding.kind, finding.text, finding.start) == (kind, page[start:end], start)
    assert finding.fact.startswith(fact) and finding.fact in finding.message


def test_the_whole_clause_is_marked_if_its_new_words_are_not_the_fault(monkeypatch):
    script = scripted(monkeypatch, lambda premise, claim: CONTRADICTED)
    (finding,) = script.verify("Two ports sit on the right.", "Two ports are on the left. Audio is right.").findings
    assert finding.text == "Two ports sit on the right"


@pytest.mark.parametrize(
    ("page", "source"),
    [
        ("He will have a scan on Monday.", "He will have a scan on Monday, and may miss the match."),
        ("The board may well raise the dividend, and we will see.", REPORT),
        ("All dogs need a lead.", "Some parks close early. Dogs need a lead."),
    ],
)
def test_a_strong_word_about_something_else_is_no_overstatement(monkeypatch, page, source):
    assert scripted(monkeypatch, lambda premise, claim: FOLLOWS).verify(page, source).findings == ()


def test_the_model_overrules_a_rules_guess_but_never_a_figure_that_the_source_lacks(monkeypatch):
    page, source = "Pets have to stay at home. The fee is $8.", {"pets_allowed": False, "fee": "$9"}
    sure = scripted(monkeypatch, lambda premise, claim: FOLLOWS).verify(page, source)
    assert [finding.text for finding in sure.findings] == ["$8"]
    assert [(each.finding.kind, each.filter) for each in sure.filtered] == [("false-affirmed", "local-model")]
    unsure = scripted(monkeypatch, lambda premise, claim: model.Chances(0.7, 0.1)).verify(page, source)
    assert [finding.text for finding in unsure.findings] == ["Pets", "$8"]


@pytest.mark.parametrize("page", ["It has a bar, a pool, a gym and a sauna.", "It has a garden."])
def test_the_model_does_not_overrule_one_item_among_many_nor_an_empty_field(monkeypatch, page):
    source = {"bar": True, "pool": True, "gym": False, "sauna": True, "garden": None}
    assert scripted(monkeypatch, lambda premise, claim: FOLLOWS).verify(page, source).verdict == "risky"


@pytest.mark.parametrize(("page", "verdict"), [("It is by Jon Andersen.", "risky"), ("The author is Dutch.", "clean")])
def test_the_model_overrules_a_new_name_but_not_a_misspelled_one(monkeypatch, page, verdict):
    script = scripted(monkeypatch, lambda premise, claim: FOLLOWS)
    assert script.verify(page, "Jon Anderson of Holland wrote it.").verdict == verdict


def test_an_invented_sentence_is_found_and_words_to_the_reader_are_set_aside(monkeypatch):
    page = "Read on for the whole surprising story. A leather case comes free. The source does not mention prices."
    verification = scripted(monkeypatch, lambda premise, claim: OPEN).verify(page, REPORT)
    assert [(finding.text, finding.fact) for finding in verification.findings] == [("A leather case comes free", "")]
    assert [each.filter for each in verification.filtered] == ["framing", "not-in-the-source"]
    script = scripted(monkeypatch, lambda premise, claim: OPEN)
    assert script.verify("Here is the best part, a leather case comes free.", REPORT).verdict == "risky"


def test_a_translation_is_checked_for_contradictions_only_and_says_so(monkeypatch):
    page, source = "本产品的保障范围十分广泛而且包含牙科治疗在内的多种项目。", {"dental": False, "term": "1 year"}
    left_open = scripted(monkeypatch, lambda premise, claim: OPEN).verify(page, source)
    assert left_open.verdict == "clean" and "another language" in left_open.not_checked[0]
    assert scripted(monkeypatch, lambda premise, claim: CONTRADICTED).verify(page, source).verdict == "risky"


def test_the_model_is_picked_by_language():
    assert (model.name_for(REPORT), model.name_for("等待期为90天, by Acme")) == (model.ENGLISH, model.MULTILINGUAL)
