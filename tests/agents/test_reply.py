import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.agents import Reply
from trueloop.agents.reply import MAX_BYTES, from_file, from_message

NOTE = '{"notes": "记住"}'


@pytest.fixture
def read(tmp_path):
    def written(content):
        (tmp_path / "reply").write_bytes(content if isinstance(content, bytes) else content.encode())
        return from_file(tmp_path / "reply", str)

    return written


@pytest.mark.parametrize(
    "content",
    [
        NOTE,
        NOTE.encode("utf-8-sig"),
        NOTE.encode("utf-16"),
        f"```json\n{NOTE}\n```\n",
        f"```JSON\r\n{NOTE}\r\n```\r\n",
        f"Here it is:\n```\n{NOTE}\n```",
        '{"notes": ["记住"], "conflict": null}',
        '{"notes": "记住\n", "conflict": false}',
        '{"notes": "记住", "conflict": "None."}',
    ],
)
def test_ways_to_write_the_same_reply(read, content):
    reply = read(content)
    assert (reply.notes, reply.conflict, reply.problem) == ("记住", "", "")


def test_a_conflict_need_not_be_a_text(read):
    assert "test_clamp" in read('{"conflict": {"test": "test_clamp"}}').conflict


def test_an_empty_file_is_no_reply(read):
    assert read(" \n") is None


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("done!", "is not JSON"),
        (NOTE + NOTE, "is not JSON"),
        (b"\xff\xfe\x00", "is not JSON"),
        ('{"n": ' + "9" * 5000 + "}", "is not JSON"),
        ("[1]", "not an object"),
        ('{"a":' * 51 + "1" + "}" * 51, "levels deep"),
        ("[" * 500_000, "levels deep"),
        (" " * MAX_BYTES + NOTE, "larger than"),
    ],
    ids=range(8),
)
def test_a_reply_that_cannot_be_used_says_why(read, content, problem):
    reply = read(content)
    assert problem in reply.problem
    assert reply == Reply(problem=reply.problem)


def test_numbers_that_cannot_be_stored_become_null(read):
    assert read('{"a": [NaN, 1e999]}').data == {"a": [None, None]}


@pytest.mark.parametrize("message", ["Done.", f"It printed\n{NOTE}\nand failed.", "function f()\n{ return 1 }"])
def test_a_message_without_a_reply(message):
    assert from_message(message, str) is None


values = st.recursive(
    st.none() | st.integers() | st.text() | st.just("\n```\n{"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(), st.dictionaries(st.text(), values, max_size=3), st.sampled_from([None, 2]), st.booleans())
def test_any_object_is_found_at_the_end_of_any_message(words, data, indent, fenced):
    text = json.dumps(data, indent=indent, ensure_ascii=False)
    message = f"{words}\n```\ncode\n```\n" + (f"```json\n{text}\n```\n" if fenced else text)
    assert from_message(message, str).data == data
