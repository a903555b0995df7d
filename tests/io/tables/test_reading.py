"""Text files, in the many ways that they are saved."""

import gzip
import os
import threading

import pyarrow as pa
import pytest
from sheets import rows_of

from semikernel.cells import to_numbers
from semikernel.core.errors import InputError
from semikernel.io.tables import ReadOptions, input_file, read_chunks
from semikernel.io.tables.input_file import HEAD_BYTES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = "id,city,size,label\n007,Zürich,1.5,a\n008,La Coruña,1200.25,\n009,Orléans,-3,b\n"
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = SEMICOLONS.replace(".", ",").replace("1200", "1.200")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(content, id=name)
        for name, content in {
            "clean": CLEAN,
            "tabs": CLEAN.replace(",", "\t"),
            "bars": CLEAN.replace(",", "|"),
            "decimal commas": GERMAN,
            "crlf": CLEAN.replace("\n", "\r\n"),
            "cr": CLEAN.replace("\n", "\r"),
            "no last newline": CLEAN.rstrip(),
            "bom": CLEAN.encode("utf-8-sig"),
            "utf-16": CLEAN.encode("utf-16"),
            "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
            "gzip": gzip.compress(CLEAN.encode()),
            "title": "Survey, 2024\n\n" + CLEAN,
            "padded title": "Survey;;;\n;;;\n" + GERMAN,
            "many comments": "# a comment, or two\n" * 150 + CLEAN,
            "two files joined": CLEAN.replace("a\n", "a\n\ufeffid,city,size,label\n"),
            "sep line": "sep=;\n" + SEMICOLONS,
            "empty rows": CLEAN.replace("a\n", "a\n\n,,,\n") + " \n",
            "repeated header": CLEAN.replace("a\n", "a\nid,city,size,label\n"),
            "short row": CLEAN.replace(",\n", "\n"),
            "extra separator": CLEAN.replace("a\n", "a,\n"),
            "spaces in header": CLEAN.replace("city", " city "),
        }.items()
    ],
)
def test_variants_give_the_clean_table(read, content):
    frame = read(content).features()
    assert list(frame) == ["id", "city", "size", "label"]
    assert list(frame["id"]) == ["007", "008", "009"]
    assert list(frame["city"]) == ["Zürich", "La Coruña", "Orléans"]
    assert list(to_numbers(pa.array(frame["size"]))) == [1.5, 1200.25, -3]
    assert list(frame["label"].fillna("")) == ["a", "", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("5.1,3.5,1.4\n4.9,3.0,1.4\n", "no header"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Row 4 .* has 3 cells"),
        ('a,b\n1,x\n2,"open\n3,y\n', "Row 3 .* quote"),
        ('a,b\n1,"Hi" she said\n', "Row 2 .*quotes=False"),
        ('a,b,c\n1,"x",2\n1,"say "a", "b" now",2\n', "Row 3 .* double those within it[^`]*$"),
        ("a;b\n1.234;x\n999;y\n", "decimal="),
        pytest.param(gzip.compress(CLEAN.encode())[:-12], "damaged or cut short", id="cut gzip"),
        (b"PAR1\x15 and no more", "damaged or cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (bytes(range(256)) * 9, "not a table"),
        ("% Iris\n\n@RELATION iris\n@ATTRIBUTE a NUMERIC\n@DATA\n1\n", "is an ARFF file"),
        ("+1 1:0.5 3:2\n-1 2:1\n", "is a LIBSVM file"),
        ('[\n  {"a": 1},\n  {"a": 2\n]', "Line 4 .* not valid JSON"),
        ('// rows\n[\n  {"a": 1}\n]', "Line 1 .* not valid JSON"),
        ("[[1, 2], [3, 4]]", "Item 1 .* not a JSON object"),
        ('{"a": {"0": 1}, "b": {"0": 2}}', 'one JSON object.*orient="records"'),
        ("name,x\nAnn,1,a\nBob,2,\n", "Row 2 .* has 3 cells"),
        ("| a | b |\n|---|--:|\n| 1 | 2 |\n", "Markdown"),
        ("<html><table></table></html>", "HTML"),
        ("TY  - JOUR\nAU  - Doe, A.\nER  - \n".encode("utf-16"), "is an RIS file"),
        ("PMID- 123\nTI  - A title, long\n", "PubMed"),
        ("@article{doe2020,\n  title = {A},\n}\n", "BibTeX"),
        ("-- a dump\nCREATE TABLE t (a int, b int);\n", "SQL dump"),
        (bytes(range(8)) + b"DUCK@" + bytes(99), "DuckDB"),
        (b"II*\0\x08" + bytes(99), "is an image"),
        (b"SQLite format 3\0\x10", "SQLite"),
        pytest.param(gzip.compress(b"X\n\0\0\0\3"), "R data", id="R data"),
        pytest.param("a,b\n1," + "x" * 1_000_001, "over the limit", id="huge cell"),
        pytest.param(",".join(["a"] * 50_001) + "\n1", "limit is 50,000", id="many columns"),
    ],
)
def test_unclear_files_get_a_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_settle_what_is_unclear(read):
    assert list(read("a;b\n1.234;x\n999;y\n", decimal=",").features()["a"]) == ["1234", "999"]
    assert rows_of(read('a,b\n1,"Hi" she said\n', quotes=False)) == [["1", '"Hi" she said']]
    assert rows_of(read("x y\na b\n1 2\n", separator="space", header_row=2)) == [["1", "2"]]
    assert rows_of(read("a\nДа\n".encode("cp1251"), encoding="cp1251")) == [["Да"]]


@pytest.mark.parametrize(
    "option", [{"separator": "::"}, {"decimal": ";"}, {"header_row": 0}, {"encoding": "klingon"}]
)
def test_impossible_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        ReadOptions(**option)


def test_tab_separated_text_may_hold_stray_quotes(read):
    table = read('y\ttext\na\t"Wait\nb\tOK "then" bye\n')
    assert rows_of(table) == [["a", '"Wait'], ["b", 'OK "then" bye']]


@pytest.mark.parametrize(
    "content",
    [
        '"x" "city, land"\n"r1" 1.5 "La Paz, BO"\n"r2" 2 "Rome"\n',
        "x\tcity, land\nr1\t1.5\tLa Paz, BO\nr2\t2\tRome\n",
        '"","x","city, land"\n"r1",1.5,"La Paz, BO"\n"r2",2,"Rome"\n',
    ],
)
def test_tables_of_r_with_their_row_names(read, content):
    table = read(content)
    assert table.source.header == ["", "x", "city, land"]
    assert rows_of(table) == [["r1", "1.5", "La Paz, BO"], ["r2", "2", "Rome"]]


@pytest.mark.parametrize(
    "content", ['x, city\n1, "a, b"\n22, c\n', ' x   city\n 1 "a, b"\n22      c\n']
)
def test_spaces_may_pad_a_separator(read, content):
    assert rows_of(read(content)) == [["1", "a, b"], ["22", "c"]]


def test_one_column_of_words_is_not_split(read):
    assert rows_of(read("the text\ngood buy\nbad luck\n")) == [["good buy"], ["bad luck"]]


@pytest.mark.parametrize("encoding", ["shift_jis", "utf-8", "utf-16"])
@pytest.mark.parametrize("shift", ["", "x"])
def test_the_first_megabyte_may_end_inside_a_character(read, encoding, shift):
    sentence = "東京は晴れですが、明日は雨が降るでしょう。" * 20
    n = HEAD_BYTES // len(sentence.encode(encoding)) + 2
    table = read((f"n,text{shift}\n" + f"10,{sentence}\n" * n).encode(encoding))
    assert table.cells[1].to_pylist() == [sentence] * n


def test_the_first_accent_may_come_late(read):
    late = "2,Grüße aus München\n"
    table = read(("n,text\n" + f"1,{'x' * 999}\n" * 1100 + late).encode("cp1252"))
    assert (
        table.cells["text"][-1].as_py().encode(table.source.encoding).decode("cp1252") == late[2:-1]
    )


def test_a_guess_is_shown_by_its_words(read):
    with pytest.warns(UserWarning, match="such as 'Köln'"):
        read("n,city\n1,Köln\n2,Zürich\n".encode("cp1252"))


def test_utf_8_is_never_taken_for_a_code_page(read):
    cities = ["Łódź", "Gdańsk", "Kraków", "Poznań"] * 50
    table = read("n,city\n" + "".join(f"{n}.5,{city}\n" for n, city in enumerate(cities)))
    assert table.cells["city"].to_pylist() == cities


@pytest.mark.parametrize(("encoding", "city"), [("cp1252", "Coruña"), ("cp1250", "Łódź")])
def test_one_word_tells_code_pages_apart(read, encoding, city):
    content = ("n,city\n" + f"1,{city}\n2,Rome\n" * 20).encode(encoding)
    assert rows_of(read(content))[0] == ["1", city]


def test_a_batch_is_read_in_the_code_page_of_its_table(read):
    table = read("n,kind\n1,più\n".encode("cp850"), encoding="cp850")
    for encoding in ("cp850", "utf-8"):
        batch = read("kind\npiù\n".encode(encoding), code_page=table.source.batch_options.code_page)
        assert rows_of(batch) == [["più"]]


def test_the_decimal_mark_may_show_late(read):
    table = read("a;b\n" + "1,234;x\n" * 300 + "1,5;y\n")
    assert table.features()["a"][0] == "1.234"


@pytest.mark.parametrize("unfinished", ["3,c", '3,"two\n', '3,"two\nlines"'])
def test_a_row_that_is_still_being_written_can_be_left(tmp_path, unfinished):
    (path := tmp_path / "log.csv").write_text("n,text\n1,a\n2,b\n" + unfinished)
    (batch,) = read_chunks(path, batch_size=9, finished_only=True)
    assert rows_of(batch) == [["1", "a"], ["2", "b"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp932"])
@pytest.mark.parametrize("line", ["1,{}\n", '{{"n": 1, "text": "{}"}}\n'])
def test_a_growing_file_may_end_inside_a_character(tmp_path, encoding, line):
    words = ["こんにちは、世界の皆さん", "さようなら"]
    first = "n,text\n" * line.startswith("1") + line.format(words[0])
    content = (first + line.format(words[1])).encode(encoding)
    for end in range(len(first.encode(encoding)), len(content)):
        (tmp_path / "log").write_bytes(content[:end])
        (batch,) = read_chunks(tmp_path / "log", batch_size=9, finished_only=True)
        assert rows_of(batch) == [["1", words[0]]]


def test_batches_before_a_bad_row_come_before_its_error(tmp_path):
    (path := tmp_path / "log.csv").write_text("a,b\n" + "1,x\n" * 4 + "1,x,y\n")
    batches = read_chunks(path, batch_size=2)
    assert [len(next(batches)), len(next(batches))] == [2, 2]
    with pytest.raises(InputError, match="Row 6"):
        next(batches)


@pytest.mark.parametrize(
    ("first", "later"),
    [("x,kind\n1,\n2,\n", "3,a\n"), ('{"x": 1}\n{"x": 2}\n', '{"x": 3, "kind": "a"}\n')],
)
def test_rows_of_a_pipe_come_as_they_arrive(tmp_path, first, later):
    os.mkfifo(pipe := tmp_path / "pipe")
    is_read = threading.Event()

    def feed():
        with pipe.open("w") as file:
            print(first, end="", file=file, flush=True)
            is_read.wait()
            file.write(later)

    threading.Thread(target=feed, daemon=True).start()
    batches = read_chunks(pipe, ReadOptions(target="kind"), batch_size=2)
    assert rows_of(next(batches)) == [["1", None], ["2", None]]
    is_read.set()
    assert [rows_of(batch) for batch in batches] == [[["3", "a"]]]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Genève", "très bien", "à revoir"]),
        ("cp1252", ["Logroño", "São João", "Tromsø"]),
        ("cp1251", ["Москва", "Казань", "Пермь"]),
        ("cp1250", ["Łódź", "Plzeň", "Győr"]),
    ],
)
def test_a_code_page_gives_the_right_letters(read, encoding, words):
    lines = "".join(f"{n},{words[n % 3]}\n" for n in range(30))
    with pytest.warns(UserWarning, match=encoding):
        table = read(f"n,word\n{lines}".encode(encoding))
    assert table.cells["word"].to_pylist() == words * 10


def test_a_lone_text_may_hold_another_separator(read):
    assert rows_of(read("text\nGood; not great\n")) == [["Good; not great"]]


@pytest.mark.parametrize("inner", "|;\t,")
@pytest.mark.parametrize("separator", "|;\t,")
@pytest.mark.parametrize("title", ["", "Issues\n"])
def test_the_lines_within_a_cell_are_no_rows(read, separator, inner, title):
    note = "Links:" + f"\n[log{inner}here]" * 9
    rank = "0" if inner == separator else f"0{inner}i"
    rows = [[f"item {n}", rank, "" if n % 3 else f'"{note}"'] for n in range(1, 9)]
    table = read(title + "".join(f"{separator.join(row)}\n" for row in [[*"abc"], *rows]))
    assert rows_of(table) == [[cell.strip('"') or None for cell in row] for row in rows]


@pytest.mark.parametrize("text", ['for "lunch, two" ref 7', '5" disk', 'say "hi"', '"Hi" all'])
def test_quotes_within_a_quoted_cell_need_not_be_doubled(read, text):
    table = read(f'n,text,kind\n1,"a ""b""\nc",x\n2,"{text}",\n3,"d",y\n')
    assert rows_of(table) == [["1", 'a "b"\nc', "x"], ["2", text, None], ["3", "d", "y"]]
    assert list(table.row_numbers) == [2, 3, 4]


def test_plain_text_may_go_on_in_utf_8_after_the_part_that_is_looked_at(read, monkeypatch):
    monkeypatch.setattr(input_file, "START_BYTES", 64)
    content = "n,text\n" + "1,plain\n" * 20 + "2,Grüße\n"
    assert rows_of(read(content))[-1] == ["2", "Grüße"]
    with pytest.raises(InputError, match='encoding="cp1252"'):
        read(content.encode("cp1252"))
