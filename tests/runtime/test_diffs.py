"""Reading a diff into numbered lines."""

import difflib
import random

from trueloop.runtime.render.diffs import Mark, excerpts, files_in
from trueloop.runtime.render.pages import templates


def diff_of(old, new):
    return "\n".join(["diff --git a/a b.py b/a b.py", *difflib.unified_diff(old, new, lineterm="")]) + "\n"


def test_every_line_has_its_number_in_each_version_whatever_it_looks_like():
    chance = random.Random(1)
    texts = ["", "x", "-- a/b", "++ b/c", "@@ -1 +1 @@", "diff --git a/x b/x", "index 1", "价格\f"]
    for _ in range(200):
        old, new = (chance.choices(texts, k=chance.randrange(30)) for _ in range(2))
        (file,) = files_in(diff_of(old, new))
        assert file.path == "a b.py"
        assert file.count("added") - file.count("removed") == len(new) - len(old)
        assert all(old[line.old - 1] == line.text for line in file.lines if line.old)
        assert all(new[line.new - 1] == line.text for line in file.lines if line.new)


def test_an_excerpt_of_a_long_diff_keeps_what_is_around_its_gaps():
    marks = {("a b.py", line): Mark("bad" if line in (10, 50) else "good", "") for line in range(1, 100)}
    (file,) = excerpts(files_in(diff_of([], list("x" * 99)), marks), 20)
    assert [line.new for line in file.lines] == [8, 9, 10, 11, 12, None, 48, 49, 50, 51, 52]


def test_code_and_notes_stay_text_in_a_page():
    marks = {("a b.py", 1): Mark("doubt", "<i>", ("<u>",))}
    page = templates().get_template("parts.html").module.diff(diff_of([], ["<b>"]), marks)
    assert all(f"&lt;{tag}&gt;" in page and f"<{tag}>" not in page for tag in "biu")
