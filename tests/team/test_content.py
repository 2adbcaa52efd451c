from trueloop.verifier.samples import read_samples

SOURCE = {"保费": "420元", "等待期": "90天"}
PAGE = "保费为450元。等待期为30天。保证续保。"


def test_marked_findings_become_labels_that_tune_reads(team, tmp_path):
    def labelled():
        (tmp_path / "labels.jsonl").write_text(text := team.viewer.page("/api/content/labels"), encoding="utf-8")
        samples = read_samples(tmp_path / "labels.jsonl", labelled=True) if text else []
        return {sample.page: [label.text for label in sample.labels] for sample in samples}

    def mark(check, **said):
        return team.reviewer.status("POST", f"/api/content/checks/{check['id']}/marks", said)

    risky = team.agent.post("/api/content/checks", {"output": PAGE, "source": SOURCE})
    clean = team.agent.post("/api/content/checks", {"output": "保费为420元。", "source": SOURCE})
    spans = [PAGE[finding["start"] : finding["end"]] for finding in risky["findings"]]
    assert (risky["verdict"], clean["verdict"], spans[:2]) == ("risky", "clean", ["450元", "30天"])
    assert team.agent.get(f"/api/content/checks/{risky['id']}")["results"][0]["verdict"] == "risky"
    mark(risky, finding=0, right=False)
    assert labelled() == {}

    for number in range(len(spans)):
        mark(risky, finding=number, right=number == 0)
    assert [mark(risky, missed=text, right=True) for text in ("保证续保", "not there")] == [200, 422]
    assert [mark(clean, finding=0, right=True), mark(clean, page=1, right=True), mark(clean, right=True)] == [
        404,
        404,
        200,
    ]
    assert labelled() == {PAGE: ["450元", "保证续保"], "保费为420元。": []}
    assert team.agent.status("GET", "/api/content/labels") == 403


def test_a_page_with_untied_values_is_unverified_and_says_why(team):
    source = {"waiting_period": "90 days", "cooling_off": "15 days"}
    check = team.agent.post("/api/content/checks", {"output": "等待期为15天，犹豫期为90天。", "source": source})
    assert (check["verdict"], [value["text"] for value in check["untied"]]) == ("unverified", ["15天", "90天"])
    assert "so a swap would go unseen" in team.viewer.page(f"/go/{check['id']}")


def test_a_broken_source_is_refused_and_not_kept(agent):
    for source in ('{"a": ', "", {}):
        assert agent.status("POST", "/api/content/checks", {"output": PAGE, "source": source}) == 422
    assert agent.get("/api/content/checks")["items"] == []
