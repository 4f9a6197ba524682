import csv
import gzip

import numpy as np
import pytest

from edgecombo.data import tables
from edgecombo.data.tables import read_table
from edgecombo_runtime.errors import InputError

CLEAN = "width,leaf size,label\n1.5,-2,NA\n0.25,30,01\n7,1e3,1e3\n"
SAVED_AS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "title": "Leaves of 2026\n\n" + CLEAN,
    "padded title": "Leaves;;\n;;\n" + CLEAN.replace(",", ";"),
    "title with a comma": "Leaves, by size\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "header case": CLEAN.replace("width,leaf size,label", " Width , Leaf  Size,LABEL "),
    "spaces": CLEAN.replace(",", ", "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "index": ",width,leaf size,label\n0,1.5,-2,NA\n1,0.25,30,01\n2,7,1e3,1e3\n",
    "reordered": "label,leaf size,width\nNA,-2,1.5\n01,30,0.25\n1e3,1e3,7",
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
}


@pytest.fixture
def read(tmp_path):
    def run(content, name="leaves.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(tmp_path / name, ["label"])
        return table.numbers(["width", "leaf size"]).tolist(), table.text("label"), table

    return run


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    numbers, labels, table = read(SAVED_AS[form])
    assert numbers == [[1.5, -2], [0.25, 30], [7, 1000]]
    assert labels == ["NA", "01", "1e3"]
    assert len(table.columns) == 3
    assert bool(table.notes) == ("title" in form or form == "index")


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "leaves.CSV.GZ")[:2] == read(CLEAN)[:2]
    with pytest.raises(InputError, match=r"cannot read .*leaves"):
        read(gzip.compress(CLEAN.encode())[:-12], "leaves.csv.gz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n\n2,big,x\n", "line 7: the column 'leaf size' holds 'big'"),
        (CLEAN + "2,,x\n", "line 5: the column 'leaf size' is empty"),
        (CLEAN + "nan,2,x\n", "line 5: the column 'width' holds 'nan'"),
        (CLEAN + "2026_01,2,x\n", "line 5: the column 'width' holds '2026_01'"),
        (CLEAN + "2,3\n", "line 5: the column 'label' is empty"),
        (CLEAN + "2,3,5,x\n", "line 5: 4 cells, but the header has 3"),
        (CLEAN + '2,3,"x\n4,5,y\n', "line 5: .*quotation marks"),
        (CLEAN + '"1,234",3,x\n', "line 5: '1,234' has a comma, but '1.5' has a point"),
        ('width,leaf size,label\n"1,234",3,x\n', "line 2: .* decimals or thousands"),
        ("width,width,label\n1,2,x\n", "2 columns called 'width'"),
        ("width,,label\n1,2,x\n", "line 1: column 2 has no name"),
        ("a,b,label\n1,2,x\n", "no column 'width': its columns are a, b, label"),
        ("width,leaf size,label\n", "has no rows"),
        ("", "has no rows"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "not UTF-8 text: .* --encoding"),
        (b"PK\x03\x04\x14\x00\x06\x00", "not a text file"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=rf"leaves\.csv.*{message}"):
        read(content)


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="more than 8 cells"):
        read(CLEAN)


@pytest.mark.parametrize("seed", range(24))
def test_what_a_csv_writer_wrote_comes_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=random.integers(1, [60, 6])).round(random.integers(4, 7))
    words = ["a,b", "c;d", 'say "e"', "it's", "two\nlines", "ő", "#1", "x|y", "plain"]
    labels = random.choice(words, len(values)).tolist()
    names = [f"f{index}" for index in range(values.shape[1])]
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ([*row, label] for row, label in zip(values.tolist(), labels, strict=True))
        csv.writer(file, delimiter=",;\t"[seed % 3]).writerows([[*names, "label"], *rows])
    table = read_table(tmp_path / "t.csv")
    np.testing.assert_array_equal(table.numbers(names), values)
    assert table.text("label") == labels


@pytest.mark.parametrize("label", ["\nx", "x\n", "x\r\ny", "x,y", "#"])
@pytest.mark.parametrize("first", [True, False])
def test_no_label_disturbs_the_numbers_beside_it(read, label, first):
    rows = [["width", "leaf size", "label"], ["1.5", "2", f'"{label}"'], ["3", "4", "z"]]
    text = "\n".join(",".join(row[::-1] if first else row) for row in rows)
    assert read(text)[:2] == ([[1.5, 2], [3, 4]], [label.strip(), "z"])


def test_a_typeset_minus_sign_is_a_minus(read):
    assert read(CLEAN.replace("-", "\N{MINUS SIGN}"))[:2] == read(CLEAN)[:2]


def column_of(tmp_path, cells, delimiter, beside="5"):
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["rpm", "heat", "label"], *([cell, beside, "x"] for cell in cells)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return read_table(tmp_path / "t.csv").numbers(["rpm", "heat"])[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "delimiter", "beside", "values"),
    [
        (["1.796,5", "2.425", "232"], ";", "5", [1796.5, 2425, 232]),
        (["1,796.5", "-2,425"], ",", "0.5", [1796.5, -2425]),
        (["1.234.567", "2.425"], "\t", "5", [1234567, 2425]),
        (["1 796", "2\u00a0425,5", "1'650"], ";", "5", [1796, 2425.5, 1650]),
        (["1.796", "2.425"], ";", "0.5", [1.796, 2.425]),
        (["1.796", "2.425", "3"], ",", "5", [1.796, 2.425, 3]),
        (["1,796", "2,425"], ";", "5", [1.796, 2.425]),
        (["TRUE", "false"], ",", "5", [1, 0]),
    ],
)
def test_thousands_marks_are_read_where_the_table_settles_them(
    tmp_path, cells, delimiter, beside, values
):
    assert column_of(tmp_path, cells, delimiter, beside) == values


@pytest.mark.parametrize("delimiter", ";\t,|")
@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_group_thousands_is_refused_with_its_line(tmp_path, delimiter, mark):
    with pytest.raises(InputError, match=r"line 3: .* decimals or thousands"):
        column_of(tmp_path, ["232", f"2{mark}425", f"1{mark}796"], delimiter)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_quotation_marks_in_a_tsv_are_text(tmp_path, place):
    said = ['"It began', "plain", 'and ended."', '"Go," she said', '5" nails', '"', "last"]
    rows = [["a", "b", "c"], *([*"xy"[:place], each, *"xy"[place:]] for each in said)]
    (tmp_path / "t.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    table = read_table(tmp_path / "t.tsv")
    assert (table.text("abc"[place]), table.lines) == (said, [2, 3, 4, 5, 6, 7, 8])


def test_a_named_encoding(tmp_path):
    (tmp_path / "t.csv").write_bytes("x,label\n1,café €\n".encode("cp1252"))
    assert read_table(tmp_path / "t.csv", encoding="cp1252").text("label") == ["café €"]
    with pytest.raises(InputError, match="--encoding klingon is no text encoding"):
        read_table(tmp_path / "t.csv", encoding="klingon")
