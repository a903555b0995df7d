"""Seeded tables of mixed columns, and the many ways to spell and to save one."""

import csv
import datetime
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from sheets import save_rows

N_LABELED = 24
WORDS = ["late broken refund", "fine thanks quick", "price offer bill"]


def mixed_records(seed, n=90):
    """Three overlapping classes in `kind`, so that a misread cell moves a probability."""
    random = np.random.default_rng(seed)

    def record(i, c):
        words = [*WORDS[c].split(), *random.choice(WORDS).split(), "the", "item,", 'a "box"']
        return {
            "code": f"{i:05d}",
            "weight": round(random.normal(c, 1), 2) if i % 11 != 5 else None,
            "price": round(random.uniform(900, 2000) + 400 * c, 2),
            "count": int(random.poisson(3 + c)),
            "city": ["Zürich", "Köln", "Paris; Nord"][c if i % 2 else random.integers(3)],
            "joined": datetime.date(2023, 1, 1) + datetime.timedelta(int(random.integers(300))),
            "member": bool(random.random() < 0.3 + 0.2 * c),
            "note": " ".join(random.choice(words, random.integers(4, 9))),
            "kind": ["-ve", "+ve", "unsure"][c] if i < N_LABELED else None,
        }

    return [record(i, i % 3) for i in range(n)]


def as_rows(records, number=str, date=str, gap="", truth=str, name=str):
    def cell(key, value):
        if value is None:
            return "" if key == "kind" else gap
        return {float: number, datetime.date: date, bool: truth}.get(type(value), str)(value)

    return [[*map(name, records[0])], *([cell(*item) for item in r.items()] for r in records)]


def as_report(rows):
    """With a title, units, an empty row, and a total."""
    header, *body = rows
    total = round(sum(float(row[header.index("price")]) for row in body), 2)
    units, last = (
        {"weight": "kg", "price": "EUR", "kind": "class"},
        {"code": "Total", "price": total},
    )
    units, last = ([cells.get(name, "") for name in header] for cells in (units, last))
    return [["Orders"], [], header, units, *body[:40], [], *body[40:], last]


def delimited(rows, suffix=".csv", encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    content = text.getvalue().encode(encoding)
    (path := Path(f"in{suffix}")).write_bytes(
        gzip.compress(content) if ".gz" in suffix else content
    )
    return path


def json_lines(records):
    filled = ({key: v for key, v in record.items() if v is not None} for record in records)
    (path := Path("in.jsonl")).write_text(
        "".join(json.dumps(r, default=str) + "\n" for r in filled)
    )
    return path


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), path := Path("in.parquet"))
    return path


def parquet_folder(records):
    (path := Path("in")).mkdir()
    for part, start in enumerate(range(0, len(records), 8)):
        pq.write_table(pa.Table.from_pylist(records[start : start + 8]), path / f"{part}.parquet")
    return path


def workbook(records, layout=list):
    return save_rows(Path("in.xlsx"), layout([[*records[0]], *([*r.values()] for r in records)]))


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


#: Each saves records in the working folder, and returns the path.
FORMS = {
    "csv": lambda r: delimited(as_rows(r)),
    "windows": lambda r: delimited(
        as_rows(r, truth=lambda v: str(v).upper()), encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "utf-16 tabs": lambda r: delimited(as_rows(r), ".txt", "utf-16", delimiter="\t"),
    "gzip, quoted": lambda r: delimited(as_rows(r, gap="NA"), ".csv.gz", quoting=csv.QUOTE_ALL),
    "german": lambda r: delimited(
        as_rows(r, german, lambda d: f"{d:%d.%m.%Y}"), encoding="cp1252", delimiter=";"
    ),
    "american": lambda r: delimited(
        as_rows(r, "{:,}".format, lambda d: f"{d.month}/{d.day}/{d.year}", gap="#N/A")
    ),
    "spelled out": lambda r: delimited(
        as_rows(r, "{:.6e}".format, lambda d: f"{d:%d %b %Y}", "null", ("no", "yes").__getitem__),
        delimiter="|",
    ),
    "padded names": lambda r: delimited(as_rows(r, name=" {} ".format)),
    "report": lambda r: delimited(as_report(as_rows(r))),
    "jsonl": json_lines,
    "parquet": parquet,
    "parquet folder": parquet_folder,
    "workbook": workbook,
    "workbook report": lambda r: workbook(r, as_report),
}


def load_cells(path):
    """All rows of a file in its own types, header and title included, by readers not ours."""
    if path.suffix == ".xlsx":
        return [[*row] for row in openpyxl.load_workbook(path).active.values]
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text().splitlines()]
    if path.is_dir():
        parts = sorted(path.iterdir(), key=lambda part: int(part.stem))
        return [row for part in parts for row in load_cells(part)]
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    encoding = (
        "utf-16" if b"\0" in content else "cp1252" if b"Z\xfcrich" in content else "utf-8-sig"
    )
    text = content.decode(encoding)
    separator = max(",;|\t", key=text.partition("member")[0].count)
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
