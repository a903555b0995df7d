"""Results on a spread of inputs, to check that a change of the code has changed none.

python benchmarks/snapshot.py --record before    # on the old code
python benchmarks/snapshot.py --check before     # on the new
"""

import contextlib
import io
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, parse

import semikernel as sk
from semikernel.cli import main
from semikernel.datasets import hide_labels

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def table(data, name, n_labels, n_rows=None, target="target"):
    """Write a real table with a few labels to in.csv, and return all its labels."""
    frame = pd.read_csv(data / f"{name}.csv.gz", dtype=str, keep_default_na=False, nrows=n_rows)
    truth = frame.pop(target)
    shown = np.random.default_rng(0).choice(len(frame), n_labels, replace=False)
    frame.assign(target=truth.iloc[shown]).to_csv("in.csv", index=False)
    return truth


def command(line):
    """The summary of a command, and the table that it wrote to out.csv."""
    Path("out.csv").unlink(missing_ok=True)
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(io.StringIO()) as errors,
        contextlib.suppress(SystemExit),
    ):
        main([*line.split(), "--json"])
    assert printed.getvalue(), errors.getvalue()
    found = {"summary": json.loads(printed.getvalue())}
    if Path("out.csv").exists():
        found |= pd.read_csv("out.csv").filter(regex="^(target|cluster|row)").to_dict("list")
    return found


def fill(batch, truth, rows):
    frame = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    frame.assign(target=truth.to_numpy()[np.array(rows) - 2]).to_csv(batch, index=False)


def labeled(data, name, n_labels, n_rows=None, target="target"):
    table(data, name, n_labels, n_rows, target)
    return {
        "label": command("label in.csv -t target -o out.csv --model m.skm --novelty"),
        "predict": command("predict m.skm in.csv -o out.csv --probabilities"),
    }


@case
def credit(data):
    return labeled(data, "tables/german_credit", 100)


@case
def hotels(data):
    return labeled(data, "tables/hotel_segment", 150, 3000)


@case
def survey(data):
    return labeled(data, "tables/midwest_survey", 150)


@case
def texts(data):
    return labeled(data, "sms_spam", 80, 2000, "label")


@case
def batches(data):
    truth, found = table(data, "tables/chile_vote", 60), {}
    found["suggest"] = command("suggest in.csv -t target -o out.csv")
    fill("first.csv", truth, found["suggest"]["summary"]["suggested"])
    given = "in.csv -t target -o out.csv --labels first.csv"
    found["audit"] = command(f"suggest {given} --audit -n 150 --max-error 0.2")
    fill("audit.csv", truth, found["audit"]["summary"]["suggested"])
    found["accept"] = command(f"label {given} --labels audit.csv --max-error 0.2")
    return found | {"find": command(f"find {given} --class A")}


@case
def others(data):
    table(data, "tables/chile_vote", 200, 1200)
    frame = pd.read_csv("in.csv", dtype=str)
    frame[:700].to_csv("source.csv", index=False)
    frame[700:].drop(columns="target").to_csv("other.csv", index=False)
    lines = [
        "evaluate in.csv -t target --points 2",
        "cluster in.csv --ignore target -o out.csv",
        "label in.csv -t target -o out.csv --method mssksc",
        "stream in.csv -t target -o out.csv",
        "adapt source.csv other.csv -t target -o out.csv",
    ]
    return {line: command(line) for line in lines}


@case
def large_file(data):
    X, y = load(data, "skin")
    shown = pd.Series(hide_labels(y, per_class=20)).replace(-1, None)
    pd.DataFrame(X, columns=[*"bgr"]).assign(target=shown).to_csv("in.csv", index=False)
    return {
        "label": command("label in.csv -t target -o out.csv --no-estimate"),
        "find": command("find in.csv -t target -o out.csv --class 1"),
    }


@case
def arrays(data):
    found = {}
    for name in ("wine", "segment", "book_g241d", "coil20", "cnae9"):
        X, y = load(data, name)
        model = sk.SemiKernelClassifier().fit(X, hide_labels(y, per_class=4))
        found[name] = [model.label_distributions_, model.predict_proba(X[:50] * 1.01)]
    return found


@case
def loop(data):
    X, y = load(data, "optdigits")
    loop = sk.LabelingLoop(X[:2500])
    for _ in range(3):
        rows = loop.suggest(20)
        loop.add_labels(rows, y[rows])
    return [loop.labels.order, loop.model.transduction_, loop.assess().to_dict()]


@case
def toolbox(data):
    X, y = load(data, "seeds")
    shown = hide_labels(y, per_class=5)
    classifiers = [sk.LSSVM, sk.KernelKNN, sk.KernelCentroid, sk.MSSKSC]
    found = {make.__name__: make().fit(X, shown).predict(X) for make in classifiers}
    clusterers = [sk.KSC, sk.KernelKMeans, sk.SemiKernelClustering]
    return found | {make.__name__: make(n_clusters=3).fit(X).labels_ for make in clusterers}


def differences(old, new, path):
    """A line for each place in which two results differ by more than rounding."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted((old | new).keys() - {"seconds"}):
            yield from differences(old.get(key), new.get(key), f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        lines = [line for pair in zip(old, new, strict=True) for line in differences(*pair, path)]
        if lines:
            yield f"{lines[0]} ({len(lines)} of {len(old)} differ)"
    elif isinstance(old, float) and isinstance(new, float):
        if abs(old - new) > 1e-3 * max(abs(old), 1):
            yield f"{path}: {old} became {new}"
    elif old != new:
        yield f"{path}: {str(old)[:100]} became {str(new)[:100]}"


def configure(parser):
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--record", type=Path, metavar="FOLDER")
    action.add_argument("--check", type=Path, metavar="FOLDER")


if __name__ == "__main__":
    options, n_changed = parse(__doc__, CASES, configure), 0
    data, folder = options.data.resolve(), (options.record or options.check).resolve()
    folder.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    for name in options.parts:
        start, file = time.perf_counter(), folder / f"{name}.json"
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            text = json.dumps(CASES[name](data), default=lambda array: array.tolist())
        if options.record:
            file.write_text(text)
        lines = list(differences(json.loads(file.read_text()), json.loads(text), name))
        n_changed += bool(lines)
        print(
            f"{name} ({time.perf_counter() - start:.0f} s): {len(lines)} changed",
            *lines,
            sep="\n  ",
        )
    sys.exit(n_changed)
