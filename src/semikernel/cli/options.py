"""The flags that commands share.

A command takes all fields of an option class by naming the class as a parameter's type. `FLAGS`
says how each field is spelled and explained; one that it lacks is a flag only where a command
declares it, as `label` does for `group`.
"""

import math
from collections.abc import Callable
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from semikernel.core.errors import InputError

TableFile = Annotated[
    Path, Argument(help="A CSV, TSV, JSON Lines, Parquet or Excel file, or - for standard input.")
]
TableOrFolder = Annotated[
    Path,
    Argument(
        help="A CSV, TSV, JSON Lines, Parquet or Excel file, - for standard input, or a folder of "
        "Parquet files or images."
    ),
]
_TARGET = Option("--target", "-t", help="The column of labels; an empty cell means unlabeled.")
Target = Annotated[str, _TARGET]
OptionalTarget = Annotated[str | None, _TARGET]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="A .csv, .tsv, .jsonl, .parquet or .xlsx file, or - for standard output.",
    ),
]
ModelOutput = Annotated[Path | None, Option("--model", help="Save the model here, for predict.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Allow replacing an input, or a file that was not named.")
]
Features = Annotated[
    Path | None, Option(metavar="FILE", help="A .npy matrix with your own vector for each row.")
]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Test on other values of this column, such as other patients."),
]
Dask = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on this Dask scheduler's workers, from a folder of Parquet files to another.",
    ),
]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="Where pretrained models, mssksc and neural run: cpu or cuda."),
]
AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed of all random choices.")
]


class Flag(NamedTuple):
    """`parse` turns what was typed into the field's value, if the two differ."""

    annotation: Any
    parse: Callable[[Any], Any] | None = None


def _text(help: str, metavar: str | None = None) -> Flag:
    return Flag(Annotated[str | None, Option(help=help, metavar=metavar)])


def _switch(spelling: str, help: str) -> Flag:
    return Flag(Annotated[bool, Option(spelling, help=help, show_default=False)])


def _repeated(
    spelling: str, metavar: str, help: str, parse: Callable[[list[str]], Any] = tuple
) -> Flag:
    option = Option(spelling, metavar=metavar, help=f"{help} Repeatable.")
    return Flag(Annotated[list[str] | None, option], parse)


def _pairs(flag: str, values: list[str]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise InputError(f"{flag} takes NAME=VALUE, but got {value!r}.")
    return dict(value.rsplit("=", 1) for value in values)


def _numbers(flag: str, values: list[str]) -> dict[str, float]:
    """From CLASS=NUMBER, where 25% and 0,25 are 0.25."""
    numbers = {}
    for name, text in _pairs(flag, values).items():
        try:
            number = float(text.rstrip("%").replace(",", ".")) / (100 if "%" in text else 1)
        except ValueError:
            number = 0
        if not 0 < number < math.inf:
            raise InputError(f"{flag} takes a positive number for {name!r}, not {text!r}.")
        numbers[name] = number
    return numbers


FLAGS = {
    # Predictions
    "min_confidence": Flag(
        Annotated[float, Option(min=0, max=1, help="Leave rows with a lower confidence blank.")]
    ),
    "probabilities": _switch("--probabilities", "Add a column for each class."),
    "novelty": _switch("--novelty", "Add how unlike any labeled row each row is, from 0 to 1."),
    # Classes
    "class_weight": _repeated(
        "--class-weight",
        "balanced|CLASS=W",
        "What it costs to miss a class.",
        lambda values: "balanced" if values == ["balanced"] else _numbers("--class-weight", values),
    ),
    "class_shares": _repeated(
        "--class-share",
        "CLASS=SHARE",
        "A class's known share of all rows.",
        lambda values: _numbers("--class-share", values),
    ),
    # Labels
    "labels": _repeated(
        "--labels", "FILE", "A filled-in batch from suggest, a folder of them, or a label store."
    ),
    "corrections": _repeated(
        "--corrections", "FILE", "The same, with labels that replace all others."
    ),
    "same_order": _switch("--same-order", "No row has moved since the batches were drawn."),
    "unlabeled": _repeated("--unlabeled", "TEXT", "A label that means unlabeled, such as -1."),
    "exact_labels": _switch("--exact-labels", "A and a are different classes."),
    # Columns
    "columns": _repeated(
        "--column",
        "NAME=TYPE",
        "Use a column as number, category, text, date, date-dmy, date-mdy, vector or image.",
        lambda values: _pairs("--column", values),
    ),
    "ignore": _repeated("--ignore", "NAME", "Leave a column out."),
    "use": _repeated("--use", "NAME", "Use only such columns."),
    # Pretrained models
    "embed": _switch("--embed", "Read texts and images with pretrained models, downloaded once."),
    "text_model": _text("For --embed: a Hugging Face name, or a folder.", "NAME"),
    "image_model": _text("The same, for images.", "NAME"),
    "text_prompt": _text('Put before each text, such as "query: " for E5.', "TEXT"),
    "device": Flag(Device),
    "features": Flag(Features),
    # Reading the file
    "separator": _text("Between cells, such as ; or tab."),
    "decimal": Flag(Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")]),
    "encoding": _text("Such as utf-8 or cp1252."),
    "header_row": Flag(Annotated[int | None, Option(min=1, help="The row of column names.")]),
    "sheet": _text("The sheet of a workbook."),
    "quotes": _switch("--no-quotes", "Quotes are ordinary characters.")._replace(parse=not_),
    "all_rows": _switch("--all-rows", "Rows that look like units, totals or notes are data too."),
}
