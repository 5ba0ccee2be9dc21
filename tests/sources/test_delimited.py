import csv
import io

import pytest

from wall_e_core.errors import WallEError

CLEAN = 'text,label,score\n"Très bien, merci",1,4.5\nÜber gut,0,1234.25\n"She said ""no""",1,-3.0\n'
ROWS = [
    {"text": "Très bien, merci", "label": 1, "score": 4.5},
    {"text": "Über gut", "label": 0, "score": 1234.25},
    {"text": 'She said "no"', "label": 1, "score": -3.0},
]


def rewritten(**dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


SAVED = {
    "clean": CLEAN,
    **{codec: CLEAN.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "mac-roman": CLEAN.replace("\n", "\r").encode("mac_roman"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr-crlf": CLEAN.replace("\n", "\r\r\n"),
    "mixed-endings": CLEAN.replace("\n", "\r\n", 2),
    "no-last-newline": CLEAN.rstrip(),
    "tabs": rewritten(delimiter="\t"),
    "pipes": rewritten(delimiter="|"),
    "decimal-comma": rewritten(delimiter=";").replace(".", ","),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "minus-sign": CLEAN.replace("-3", "−3"),
    "all-quoted": rewritten(quoting=csv.QUOTE_ALL),
    "backslashes": CLEAN.replace('""no""', '\\"no\\"'),
    "padded": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "sep-line": "sep=;\n" + rewritten(delimiter=";"),
    "title": "Reviews of 2024\n\n" + CLEAN,
    "spreadsheet-title": "Reviews,,\nExported,3 May,\n,,\n" + CLEAN,
    "comment": "# made by hand, twice\n" + CLEAN,
    "blank-rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing-delimiter": CLEAN.replace("\n", ",\n"),
    "header-repeated": CLEAN.replace("Über", "text,label,score\nÜber"),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_give_the_clean_rows(read, way):
    rows, reading = read("data.csv", SAVED[way])
    assert rows == ROWS
    assert not reading.rejected


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["null", "NA", "None", "NaN"], ["null", "NA", "None", "NaN"]),
        (["007", "12"], ["007", "12"]),
        (["1.10", "1.2"], ["1.10", "1.2"]),
        (["5.000", "4.750"], [5.0, 4.75]),
        (["1", "", "0"], [1, None, 0]),
        (["1", "NA"], ["1", "NA"]),
        (["+1", "-1"], [1, -1]),
        (["+4915112345678"], ["+4915112345678"]),
        (["9223372036854775807"], [2**63 - 1]),
        (["9223372036854775808", "1"], ["9223372036854775808", "1"]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["3.14159265358979323846"], ["3.14159265358979323846"]),
        (["1e-05", "2"], [1e-05, 2.0]),
        (["12e3", "0x1F"], ["12e3", "0x1F"]),
        (["True", "false"], [True, False]),
        (["1969-07-20"], ["1969-07-20"]),
        (['"8,20"', "3", "27"], ["8,20", "3", "27"]),
        ([" padded ", '""', ""], [" padded ", "", None]),
    ],
)
def test_a_column_is_typed_only_if_no_value_loses_its_meaning(read, cells, values):
    rows, _ = read("data.csv", "text,label\n" + "".join(f"x,{cell}\n" for cell in cells))
    assert repr([row["label"] for row in rows]) == repr(values)


def test_an_ambiguous_mark_is_explained_and_can_be_settled(read):
    content = "text\tamount\na\t1,234\nb\t5,678\n"
    rows, reading = read("data.tsv", content)
    assert rows[0]["amount"] == "1,234"
    assert "thousands" in reading.notes[0]
    assert read("data.tsv", content, decimal=",")[0][0]["amount"] == 1.234
    assert read("data.tsv", content, decimal=".")[0][0]["amount"] == 1234


def test_types_can_be_turned_off(read):
    assert read("data.csv", "a,b\n1,2.50\n", infer_types=False)[0] == [{"a": "1", "b": "2.50"}]


def test_a_late_code_keeps_the_whole_column_text(read, small_blocks):
    rows, _ = read("data.csv", "text,zip\n" + "x,12345\n" * 2000 + "y,08123\n")
    assert (rows[0]["zip"], rows[-1]["zip"]) == ("12345", "08123")


@pytest.mark.parametrize(("usual", "late"), [("1.25", "1.10\nx,1.2"), ("0.5", "00.5"), ("0.5", "12345678901234567.5")])
def test_a_late_fraction_that_would_change_keeps_the_column_text(read, usual, late):
    rows, _ = read("data.csv", "text,n\n" + f"x,{usual}\n" * 500 + f"x,{late}\n")
    assert rows[0]["n"] == usual


def test_fields_of_many_lines_that_outrun_the_sample(read, small_blocks):
    text = "some, words\n" * 500
    assert read("data.tsv", "text\tlabel\n" + f'"{text}"\t1\n' * 3)[0] == [{"text": text, "label": 1}] * 3


def test_utf16_can_be_named_without_its_byte_order(read):
    assert read("data.csv", CLEAN.encode("utf-16-be"), encoding="utf-16")[0] == ROWS


@pytest.mark.parametrize("filler", [0, 1000])
def test_a_quote_in_unquoted_tsv_merges_no_rows(read, small_blocks, filler):
    texts = ["plain"] * filler + ['"Open and never closed', "between", 'closed here"', '"Yes," he said']
    rows, reading = read("data.tsv", "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts))
    assert [row["text"] for row in rows] == texts
    assert reading.guesses["quoting"] is False


@pytest.mark.parametrize("filler", [0, 1000])
def test_quoted_tsv_is_unquoted(read, small_blocks, filler):
    rows, _ = read("data.tsv", "text\tlabel\n" + "plain\t0\n" * filler + '"a ""b"""\t1\n"two\nlines"\t0\n')
    assert [row["text"] for row in rows[filler:]] == ['a "b"', "two\nlines"]


@pytest.mark.parametrize(
    "content", ["good,1\nbad,0\n", "fine,pos\nawful,neg\nsuper,pos\n", "no label here,\nbad,0\ngood,1\n"]
)
def test_a_missing_header_is_detected_said_and_overridable(read, content):
    rows, reading = read("data.csv", content)
    assert (len(rows), list(rows[0])) == (content.count("\n"), ["column_1", "column_2"])
    assert reading.guesses["header"] is False
    assert "header" in reading.notes[0]
    assert len(read("data.csv", content, header=True, skip_lines=0)[0]) == len(rows) - 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"one, two,1", "3 fields"),
        (b"lonely", "1 field,"),
        (b'"never closed,1', "quote"),
        (b"bad \xff byte,1", "utf-8"),
    ],
)
@pytest.mark.parametrize("before", [0, 300])
def test_a_bad_line_is_set_aside_with_its_number(read, small_blocks, line, reason, before):
    good = '"café, deux\nlignes",0\n'.encode()
    content = b"text,label\n" + good * before + line + b"\n" + good * 50
    rows, reading = read("data.csv", content, encoding="utf-8")
    assert rows == [{"text": "café, deux\nlignes", "label": 0}] * (before + 50)
    (bad,) = reading.rejected
    assert (bad.file, bad.line) == ("data.csv", 2 + 2 * before)
    assert reason in bad.reason
    with pytest.raises(WallEError, match=f"Line {bad.line} of data.csv"):
        read("data.csv", content, strict=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "codec", "named"),
    [
        ("这部电影非常好看", "gbk", "gb18030"),
        ("這部電影非常好看", "big5", "big5"),
        ("この映画は面白かった", "shift_jis", "cp932"),
        ("이 영화는 정말 재미있다", "euc_kr", "cp949"),
        ("Это очень хороший фильм и музыка", "cp1251", "cp1251"),
        ("Die Größe ist schön – für nur 5 €", "cp1252", "cp1252"),
    ],
)
@pytest.mark.parametrize("ascii_rows", [0, 1000])
def test_a_legacy_encoding_is_decoded_and_named(read, small_blocks, text, codec, named, ascii_rows):
    rows, reading = read("data.csv", ("text,label\n" + "plain,0\n" * ascii_rows + f"{text},1\n").encode(codec))
    assert rows[-1]["text"] == text
    assert reading.guesses["encoding"] == named
    assert named in reading.notes[0]


def test_duplicate_blank_and_reserved_names_are_made_distinct(read):
    rows, reading = read("data.csv", ",text,text,__row__\n0,a,b,7\n")
    assert rows == [{"column_1": 0, "text": "a", "text_2": "b", "source_row": 7}]
    assert len(reading.notes) == 2


def test_quotes_that_can_only_be_text_are_kept(read):
    texts = ['"Hello" she said', "'tis good", "the dogs'"]
    rows, reading = read("data.csv", "text,label\n" + "".join(f"{text},1\n" for text in texts))
    assert ([row["text"] for row in rows], reading.rejected) == (texts, [])


def test_an_unclosed_quote_takes_no_other_row_with_it(read, small_blocks):
    rows, reading = read("data.csv", "text,label\n" + "a,0\n" * 900 + '"open,1\n' + "b,0\n" * 900)
    assert (len(rows), [bad.line for bad in reading.rejected]) == (1800, [902])


def test_one_column_keeps_its_commas(read):
    assert read("data.csv", "text\nHello, world\nYes, sir\n")[0] == [{"text": "Hello, world"}, {"text": "Yes, sir"}]


def test_overrides_win(read):
    content = 'junk:junk\nkey:value\n"é":1\n'.encode("cp850")
    rows, reading = read("data.dat", content, delimiter=":", encoding="cp850", skip_lines=1, quoting=False)
    assert rows == [{"key": '"é"', "value": 1}]
    assert reading.guesses["skip_lines"] == 1


@pytest.mark.parametrize("option", [{"encoding": "klingon"}, {"encoding": "hex"}, {"delimiter": "::"}, {"format": "x"}])
def test_a_bad_override_is_named(read, option):
    with pytest.raises(WallEError, match=repr(*option.values())):
        read("data.csv", CLEAN, **option)
