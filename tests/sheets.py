"""Rows as people save them in files, and files as rows."""

import csv

import openpyxl


def rows_of(table):
    return [list(row.values()) for row in table.cells.to_pylist()]


def save_rows(path, rows):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    return path


def load_rows(path):
    """The rows of a file as text, by readers that are not ours."""
    if path.suffix == ".xlsx":
        return [as_text(row) for row in openpyxl.load_workbook(path).active.values]
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [as_text(row) for row in csv.reader(file)]


def as_text(row):
    """Without the empty cells at its end."""
    cells = ["" if cell is None else str(cell).removesuffix(".0") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
