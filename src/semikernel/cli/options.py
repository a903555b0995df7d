"""Options that commands share. A command takes a whole group by naming its class as a type."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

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


@dataclass(frozen=True)
class Reading:
    separator: Annotated[str | None, Option(help="Between cells, such as ; or tab.")] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[str | None, Option(help="Such as utf-8 or cp1252.")] = None
    header_row: Annotated[int | None, Option(min=1, help="The row of column names.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None
    no_quotes: Annotated[bool, Option("--no-quotes", help="Quotes are ordinary characters.")] = (
        False
    )
    all_rows: Annotated[
        bool, Option("--all-rows", help="Rows that look like units, totals or notes are data too.")
    ] = False

    @property
    def settings(self) -> dict[str, Any]:
        given = dict(vars(self))
        return {"quotes": not given.pop("no_quotes")} | given


@dataclass(frozen=True)
class Columns:
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=TYPE",
            help="Use a column as number, category, text, date, date-dmy, date-mdy, vector or "
            "image. Repeatable.",
        ),
    ] = None
    ignore: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Leave a column out. Repeatable."),
    ] = None
    use: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Use only such columns. Repeatable."),
    ] = None

    @property
    def settings(self) -> dict[str, Any]:
        return {"columns": pairs(self.column, "--column"), "ignore": self.ignore, "use": self.use}


@dataclass(frozen=True)
class LabelSpelling:
    unlabeled: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A label that means unlabeled, such as -1."),
    ] = None
    exact_labels: Annotated[
        bool, Option("--exact-labels", help="A and a are different classes.")
    ] = False


@dataclass(frozen=True)
class Labels(LabelSpelling):
    labels: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A filled-in batch from suggest, a folder of them, or a label store. Repeatable.",
        ),
    ] = None
    corrections: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The same, with labels that replace all others. Repeatable."),
    ] = None
    same_order: Annotated[
        bool, Option("--same-order", help="No row has moved since the batches were drawn.")
    ] = False


@dataclass(frozen=True)
class Pretrained:
    embed: Annotated[
        bool,
        Option("--embed", help="Read texts and images with pretrained models, downloaded once."),
    ] = False
    text_model: Annotated[
        str | None, Option(metavar="NAME", help="For --embed: a Hugging Face name, or a folder.")
    ] = None
    image_model: Annotated[str | None, Option(metavar="NAME", help="The same, for images.")] = None
    text_prompt: Annotated[
        str | None, Option(metavar="TEXT", help='Put before each text, such as "query: " for E5.')
    ] = None
    device: Device = None


@dataclass(frozen=True)
class Embedding(Pretrained):
    features: Features = None


@dataclass(frozen=True)
class Predictions:
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="Leave rows with a lower confidence blank.")
    ] = 0.0
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column a class.")] = False
    novelty: Annotated[
        bool, Option("--novelty", help="Add how unlike any labeled row each row is, from 0 to 1.")
    ] = False


@dataclass(frozen=True)
class Classes:
    class_weight: Annotated[
        list[str] | None,
        Option(metavar="balanced|CLASS=W", help="What it costs to miss a class. Repeatable."),
    ] = None
    class_share: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="A class's known share of all rows. Repeatable."),
    ] = None

    @property
    def settings(self) -> dict[str, Any]:
        is_balanced = self.class_weight == ["balanced"]
        weights = "balanced" if is_balanced else _numbers(self.class_weight, "--class-weight")
        return {
            "class_weight": weights,
            "class_shares": _numbers(self.class_share, "--class-share"),
        }


def settings(*groups: Any) -> dict[str, Any]:
    """The options of some groups, as keywords for a function of `semikernel.workflow`."""
    items = (item for group in groups for item in getattr(group, "settings", vars(group)).items())
    return {name: value for name, value in items if value is not None}


def pairs(values: list[str] | None, flag: str) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option."""
    for value in values or []:
        if "=" not in value:
            raise InputError(f"{flag} takes NAME=VALUE, but got {value!r}.")
    return dict(value.rsplit("=", 1) for value in values or [])


def _numbers(values: list[str] | None, flag: str) -> dict[str, float] | None:
    """The values of a repeatable CLASS=NUMBER option, where 25% and 0,25 are 0.25."""
    numbers = {}
    for name, text in pairs(values, flag).items():
        try:
            number = float(text.rstrip("%").replace(",", ".")) / (100 if "%" in text else 1)
        except ValueError:
            number = 0
        if not 0 < number < math.inf:
            raise InputError(f"{flag} takes a positive number for {name!r}, not {text!r}.")
        numbers[name] = number
    return numbers or None
