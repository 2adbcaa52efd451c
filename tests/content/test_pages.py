"""Control characters in a page or a source reach no report."""

import unicodedata

from trueloop.runtime.render.pages import templates

CONTROLS = "\x1b[31m\x1b]0;title\x07\x08\x7f\x9b\u202e\u2066"


def controls_in(text):
    return {each for each in text if unicodedata.category(each) in ("Cc", "Cf")} - set("\n\t\u200b")


def test_no_report_of_a_check_holds_a_control_character(folder):
    folder.write(
        "rows.json", [{"id": f"a{CONTROLS}", "output": f"It is $8{CONTROLS}.", "source": {CONTROLS: CONTROLS}}]
    )
    name = folder.json("content", "check", "--cases", "rows.json")["id"]
    folder.printed("show", name, "--html", "out.html", "--markdown", "out.md")
    for file in ("out.html", "out.md"):
        text = (folder.path / file).read_text(encoding="utf-8")
        assert "$8" in text and not controls_in(text), file


def test_an_escape_sequence_that_spans_two_values_takes_no_tag_with_it():
    template = templates().from_string("{{ [start, '<hr>' | safe, end] | join }}")
    assert "<hr>" in template.render(start="\x1b]0;", end="\x07")
