from dataclasses import dataclass

import jsonschema

from trueloop.core import stored
from trueloop.core.omitted import Omitted
from trueloop.runtime.render.json_schema import schema_of
from trueloop.team.records import KeptFile, ReportTotals
from trueloop.team.usecases.reports import ListedReport


@dataclass(frozen=True)
class Undescribed:
    note: Omitted[str] = None


def test_a_field_is_described_under_its_json_key_even_when_inherited():
    fields = schema_of([ListedReport])["$defs"]["ListedReport"]["properties"]
    assert fields["scoreOnFrozenCases"]["description"].startswith("The same, without the cases")
    assert fields["version"]["description"] == "Of the system that was tried."


def test_the_docstring_that_python_makes_up_is_no_description():
    schema = schema_of([Undescribed])
    assert "description" not in schema["$defs"]["Undescribed"]
    jsonschema.validate(stored.dump(Undescribed()), schema)


def test_an_attachment_keeps_its_spelling_inside_a_camel_case_record():
    file = KeptFile("a.png", "image/png", "0")
    totals = ReportTotals(
        score=1, score_on_frozen_cases=1, cases_version=1, counts={}, summary="", attachments=[file], issue_ids=[]
    )
    assert stored.dump(totals)["attachments"] == [{"name": "a.png", "media_type": "image/png", "digest": "0"}]
    jsonschema.validate(stored.dump(totals), schema_of([ReportTotals]))
