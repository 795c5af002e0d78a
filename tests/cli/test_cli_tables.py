"""CSV files and lines of text as inputs."""

import csv
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from small_models import echo

PEOPLE = [
    ["town", "id", "age", "member", "note"],
    ["Zürich", "9007199254740993", "1234.5", "TRUE", "a"],
    ['Paris, "XV"', "-2", "-0.25", "false", "b"],
]
EXPECTED = [
    {"age_out": [1234.5], "id_out": 9007199254740993, "member_out": True, "town_out": ["Zürich"]},
    {"age_out": [-0.25], "id_out": -2, "member_out": False, "town_out": ['Paris, "XV"']},
]
MATRIX = [[1.5, 2, -3], [4, 5.25, 1e-3]]


def written(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


CLEAN = written(PEOPLE)
GERMAN = written(PEOPLE, ";").replace("1234.5", "1.234,5").replace("0.25", "0,25")


@pytest.fixture(autouse=True)
def models(in_digits_folder):
    people = echo(
        age=(np.float32, [None, 1]),
        id=(np.int64, [None]),
        member=(bool, [None]),
        town=(str, [None, 1]),
    )
    Path("people.onnx").write_bytes(people)
    Path("matrix.onnx").write_bytes(echo(x=(np.float64, [None, 3])))
    Path("single.onnx").write_bytes(echo(x=(np.float64, [1, 3])))
    Path("text.onnx").write_bytes(echo(text=(str, [None])))


@pytest.fixture
def read(cli):
    """The outputs for each row of a file, or else the complaint."""

    def run(model, content, *options, name="x.csv", status=0):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        said = cli("run", f"{model}.onnx", "--input", name, "--json", *options, status=status)
        return said if status else [row["outputs"] for row in json.loads(said)]

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + written(PEOPLE, lineterminator="\r\n"),
        written(PEOPLE, lineterminator="\r"),
        written(PEOPLE, "\t"),
        written(PEOPLE, quoting=csv.QUOTE_ALL),
        "Members, by age\n,,,,\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
        "sep=;\n" + GERMAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("town,id,age", "Town, ID, Age"),
        CLEAN.replace("1234.5", '"1,234.50"').replace("-0.25", "\u22122.5E-1"),
        CLEAN.rstrip(),
    ],
)
def test_columns_feed_inputs_by_name_however_the_file_is_saved(read, content):
    assert read("people", content) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252"])
def test_another_encoding_must_be_named(read, encoding):
    assert "--encoding" in read("people", CLEAN.encode(encoding), status=3)
    assert read("people", CLEAN.encode(encoding), "--encoding", encoding) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-0.25", "old"), 'row 3, column "age": it holds "old"'),
        ("Title\r\n\r\n" + CLEAN.replace("-0.25", ""), 'row 5, column "age": it is empty'),
        (CLEAN.replace("-2", "2.5"), 'row 3, column "id": it holds "2.5", expected a whole'),
        (CLEAN.encode("latin-1"), 'row 2, column "town": it is not UTF-8'),
        (CLEAN.replace("age", "years"), 'no column "age"; its header in row 1 has "town"'),
        (CLEAN.replace("note", "age"), 'several columns "age"'),
        (CLEAN.replace("Zürich", "Zürich, CH"), "row 2 has 6 cells and the header 5"),
        (CLEAN + '"Bern,1,2,true,c\n', "row 4: a quote is never closed"),
        (GERMAN.replace("1.234,5", "1.234").replace("-0,25", "7"), "--decimal"),
        (GERMAN.replace("-0,25", "0.25"), 'row 3, column "age"'),
        (written(PEOPLE[:1]), "no rows"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    assert message in read("people", content, status=3)


def test_options_settle_what_the_file_leaves_open(read):
    content = GERMAN.replace("1.234,5", "1.234").replace("-0,25", "")
    rows = read("people", content, "--decimal", "comma", "--missing", "nan")
    assert [row["age_out"] for row in rows] == [[1234], ["NaN"]]


@pytest.mark.parametrize("model", ["matrix", "single"])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        (written(MATRIX), []),
        (written(MATRIX, " "), []),
        (written(MATRIX, ";").replace(".", ","), []),
        ("Run 7\n2024\n\na,b,c\n" + written(MATRIX), []),
        (written([["", *"abc"], *([index, *row] for index, row in enumerate(MATRIX))]), []),
        ("0,1,2\n" + written(MATRIX), ["--header", 1]),
        (written([[*"cban"], *([*row[::-1], "x"] for row in MATRIX)]), ["--columns", "a,b,c"]),
    ],
)
def test_a_lone_input_takes_the_whole_table(read, model, content, options):
    assert [row["x_out"] for row in read(model, content, *options)] == MATRIX


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,oops,3\n4,5,6\n", 'row 1, column 2: it holds "oops"'),
        ("a,b,c\nNA,NA,NA\n4,5,6\n", 'row 2, column "a": it holds "NA"'),
        ("a,b,c\n1\n4,5,6\n", 'row 2, column "b": it is empty'),
        ("0,1,2\n" + written(MATRIX), "--header 1 or --header 0"),
        ("id,a,b,c\n1,2,3,4\n", "it has 4 columns"),
    ],
)
def test_no_row_of_a_matrix_is_guessed_away(read, content, message):
    assert message in read("matrix", content, status=3)


def test_a_row_takes_the_shape_of_the_input(cli):
    np.savetxt("x.csv", np.load("images.npy").reshape(50, 64), delimiter=",")
    cli("run", "digits.h5", "--input", "x.csv", "--save", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), np.load("keras_scores.npy"), atol=1e-5)


def test_one_text_a_line(read, program):
    texts = ["one, two", "", ' "drei" 模型']
    rows = read("text", "\ufeff" + "\r\n".join(texts) + "\r\n\r\n", name="x.txt")
    assert [row["text_out"] for row in rows] == texts
    assert "line 2" in read("text", b"a\n\xff\n", name="x.txt", status=3)
    words = [program, "run", "text.onnx", "--input", "-", "--json"]
    piped = subprocess.run(words, input=b"a\nb\n", capture_output=True, check=True).stdout
    assert [row["outputs"]["text_out"] for row in json.loads(piped)] == ["a", "b"]


@pytest.mark.parametrize("form", ["<U", ">U", "S"])
@pytest.mark.parametrize("batches", [[], ["--batch", 1]])
def test_text_arrays(cli, form, batches):
    texts = np.array([["a", "", "längst"], ["模型 😀", "b c", "d"]])
    stored = np.char.encode(texts) if form == "S" else texts.astype(form + "9")
    np.save("x.npy", np.asfortranarray(stored))
    Path("grid.onnx").write_bytes(echo(x=(str, [None, 3])))
    cli("run", "grid.onnx", "--input", "x.npy", "--save", "out.npz", *batches)
    np.testing.assert_array_equal(np.load("out.npz")["x_out"], texts, strict=True)


def test_a_saved_cell_is_no_formula(cli):
    texts = ["=1+1", " @x", "+a", "-b", "-5", 'a,"b"\nc']
    np.save("=x.npy", texts)
    cli("run", "text.onnx", "--input", "=x.npy", "--save", "out.csv")
    with open("out.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:2] == [["input", "text_out"], ["'=x.npy[0]", "'=1+1"]]
    assert [row[1] for row in rows[2:]] == ["' @x", "'+a", "'-b", *texts[4:]]
