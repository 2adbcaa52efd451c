import datetime
import json
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.core.errors import InputError
from trueloop.evals.spec.cases import read_cases
from trueloop.runtime.tables import delimited

ROWS = [("a", "007"), ("b", "等待期为九十天，保额五十万元"), ("c", "NA"), ("d", "1.10"), ("e", "意外伤害医疗保险金")]
CLEAN = "id,input,expected\n" + "".join(f"{name},{text},{text}\n" for name, text in ROWS)
OBJECTS = [{"id": name, "input": text, "expected": text} for name, text in ROWS]
FORMS = {
    "clean.csv": CLEAN.encode(),
    "mark and CRLF.CSV": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac.csv": CLEAN.replace("\n", "\r").encode(),
    "semicolons.csv": CLEAN.replace(",", ";").encode(),
    "separator line.csv": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "bars.csv": CLEAN.replace(",", "|").encode(),
    "joined.csv": CLEAN.replace("\nc,", "\nid,input,expected\nc,").encode(),
    "spaces.csv": CLEAN.replace(",", ", ").encode(),
    "UTF-16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "GB18030.csv": CLEAN.encode("gb18030"),
    "title and empty rows.csv": ("Input\nCases for May,,\n,,\n" + CLEAN + ",,\n\n").encode(),
    "empty columns.csv": "".join(f",{line},,\n" for line in CLEAN.splitlines()).encode(),
    "header as typed.csv": CLEAN.replace("id,input,expected", "Case ID, Input ,Expected-Output").encode(),
    "Chinese header.csv": CLEAN.replace("id,input,expected", "编号,问题,标准答案").encode(),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)).encode("utf-8-sig"),
    "list.json": json.dumps(OBJECTS, ensure_ascii=False).encode(),
    "under a key.yaml": json.dumps({"name": "May", "cases": OBJECTS}).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [case for case, _ in read_cases(tmp_path / name)]

    return read


@pytest.mark.parametrize("name", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert [(case.id, case.input, case.expected) for case in read(FORMS[name], name)] == [(n, t, t) for n, t in ROWS]


@pytest.mark.parametrize("asked", ["input", "inputs", "question", "prompt"])
@pytest.mark.parametrize("wanted", ["expected", "target", "expected_output", "answer", "__expected"])
def test_the_column_names_of_other_tools(read, asked, wanted):
    [case] = read(f"{asked},{wanted},actual_output,city\nq,a,b,Oslo\n")
    assert (case.input, case.expected, case.output, case.vars["city"], case.score) == ("q", "a", "b", "Oslo", ())


def test_every_assertion_column_of_promptfoo_counts(read):
    [case] = read("input,__expected,__expected2,__expected3\nq,Paris,not-icontains: sorry,\n")
    assert [(spec.label, spec.value) for spec in case.score] == [("equals", "Paris"), ("not contains", "sorry")]


def test_what_follows_a_long_run_of_plain_english_is_not_garbled(read):
    assert read(f"input,expected\n{'word ' * 100_000},九十天\n")[0].expected == "九十天"
    assert read("input,expected\n~{ab~},x\n")[0].input == "~{ab~}"


def test_labels_as_people_type_them(read):
    [case] = read("id;input;weight;split;family\n a ; x ;0,5;Dev;\n")
    assert (case.id, case.input, case.weight, case.split, case.family) == ("a", " x ", 0.5, "validation", "")
    [case] = read("输入，期望结果，权重，split\n你好，好，２５％，测试集\n")
    assert (case.input, case.expected, case.weight, case.split) == ("你好", "好", 0.25, "test")
    assert read("input\na|b，c\n")[0].input == "a|b，c"


def test_a_workbooks_cells_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the sheet that follows"])
    sheet = book.create_sheet("May")
    for row in (
        ["Cases"],
        [],
        ["ID", "Input", "Expected"],
        [1, "007", 0.1 + 0.2],
        [2, datetime.date(2026, 3, 1), True],
    ):
        sheet.append(row)
    book.save(tmp_path / "cases.xlsx")
    cases = list(read_cases(tmp_path / "cases.xlsx"))
    assert [(case.id, case.input, case.expected) for case, _ in cases] == [
        ("1", "007", "0.3"),
        ("2", "2026-03-01", "TRUE"),
    ]
    assert cases[1][1] == "cases.xlsx, sheet May, row 5"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'input,expected\n"open,x\ny,y\n', 'a.csv, line 2: a cell opens with " and is never closed'),
        ("a.csv", 'input,expected\n"Wait,x\ny,y\nA 27" screen,z\n', 'line 2: a cell opens with "'),
        ("a.csv", 'input,expected\n"Hello" she said,x\n', 'line 2: a cell opens with "'),
        ("a.csv", 'input,expected\n"Wait,x\ny,y\nIt is 27",z\n', "look like further rows"),
        ("a.tsv", 'input\texpected\n"Wait\tx\nIt is 27"\tz\n', "look like further rows"),
        ("a.tsv", 'input\texpected\n"a ""b"""\tx\n"Wait\tz\n', 'line 3: a cell opens with "'),
        ("a.csv", "input,expected\nx,1,000\n", "a.csv, line 2: 3 cells under 2 column names"),
        ("a.csv", "id,input,expected,weight\na,x,x,2\nTotal,,,2\n", "line 3: has neither input nor expected"),
        ("a.csv", "input,score\nx,contians\n", "line 2: score: write a name such as contains"),
        ("a.csv", "input,score\nx,regex: a+\n", "line 2: score: write a name such as regex"),
        ("a.csv", "input,Input\nx,y\n", "two columns are called 'input'"),
        ("a.csv", 'input,weight\nx,"1,000"\n', "line 2: weight"),
        ("a.csv", "input;weight\nx;1.200\ny;350\n", "line 2: weight: 1.200 can be read two ways"),
        ("a.csv", "input,__expected\nx,javascript: true\n", "line 2: the assertion 'javascript'"),
        ("a.jsonl", '{"input": 1}\n{"input"\n', "a.jsonl, line 2: not JSON"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.json", "[1]", "a.json, item 1: a row must be a mapping"),
        ("a.xlsx", "input,expected\n", "cannot be read as a workbook"),
        ("a.pdf", "", "a table must be a .csv"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_table_is_explained(read, name, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content, name)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.text('ab ,;\t"\n', max_size=8), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_quoted_cell_comes_back_as_it_was_unless_its_lines_could_be_rows(cells, separator):
    rows = [f'{n}{separator}"{cell.replace(chr(34), chr(34) * 2)}"' for n, cell in enumerate(cells)]
    text = "\n".join([f"id{separator}input", *rows])
    try:
        assert [values["input"] for values, _ in delimited.read(text, "a.csv", {"id", "input"})] == cells
    except InputError as refusal:
        assert "further rows" in str(refusal)
        assert any(separator in cell.partition("\n")[2] for cell in cells)


def test_quotes_are_text_in_a_tsv_that_does_no_quoting(read):
    texts = ['"Wait, she said', '"Hello" she said', '"Whole"', 'A 27" screen']
    assert [case.input for case in read("input\texpected\n" + "".join(f"{t}\tx\n" for t in texts), "a.tsv")] == texts


@pytest.mark.parametrize(("separator", "cell"), [(",", "Dear Ann,\nyes, gladly\nBob"), ("\t", "def f():\n\treturn 1")])
def test_a_cell_of_several_lines_may_hold_the_separator(read, separator, cell):
    assert read(f'input{separator}expected\nq{separator}"{cell}"\n')[0].expected == cell


def test_assertion_columns_add_to_a_cases_own_scorers(read):
    [case] = read("input,score,__expected1\nq,json_schema,contains: a\n")
    assert [spec.kind for spec in case.score] == ["json_schema", "contains"]


def saved(tmp_path, change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(tmp_path / "cases.xlsx")
    return [case for case, _ in read_cases(tmp_path / "cases.xlsx")]


def test_every_visible_sheet_with_the_tables_columns_is_read(tmp_path):
    def hide(book):
        book["Old"].sheet_state = "hidden"

    cases = saved(
        tmp_path,
        hide,
        Old=[["input", "expected"], ["old", "x"]],
        May=[["input", "expected"], ["a", "x"]],
        Notes=[["Author", "Ann"], ["input", "what is asked"]],
        June=[["June"], ["Expected", "Input"], ["x", "b"]],
    )
    assert [case.input for case in cases] == ["a", "b"]


def test_a_second_sheet_with_other_columns_is_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="the sheets May and June both look like the table"):
        saved(tmp_path, May=[["input", "expected"], ["a", "x"]], June=[["question", "answer"], ["b", "x"]])


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "=1+1"])
def test_an_error_or_a_formula_with_no_value_is_not_an_empty_cell(tmp_path, cell):
    with pytest.raises(InputError, match=re.escape(f"sheet May, row 3: expected holds {cell}")):
        saved(tmp_path, May=[[], [None, "input", "expected"], [None, "a", cell]])
    assert saved(tmp_path, May=[["input", "ratio"], ["a", cell]])[0].vars == {"ratio": cell}


def test_an_error_in_an_open_document_is_not_an_empty_cell(tmp_path):
    def cell(text, attributes=""):
        return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'

    error = cell("#N/A", 'office:string-value="" calcext:value-type="error"')
    rows = [cell("id") + cell("input") + cell("expected"), cell("a", 'table:number-columns-repeated="2"') + error]
    spaces = [f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")]
    spaces.append('xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"')
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "cases.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><table:table table:name="May">{table}</table:table>'
            "</office:document-content>",
        )
    with pytest.raises(InputError, match="sheet May, row 2: expected holds #N/A"):
        list(read_cases(tmp_path / "cases.ods"))


def test_a_cell_merged_over_rows_stands_in_each(tmp_path):
    rows = [[None, "input", "expected"], [None, "a", "yes"], [None, "b"], [None, "c"]]
    cases = saved(tmp_path, lambda book: book["May"].merge_cells("C2:C3"), May=rows)
    assert [case.expected for case in cases] == ["yes", "yes", ""]
