"""Seconds of the assessment after a fit, and of `compare` on 5,000 rows."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import isolated, keep_labels, load, parse, print_table

CASES = [
    ("assess", "optdigits", 100),
    ("assess", "mnist", 100),
    ("assess", "letter", 2_000),
    ("assess", "covertype", 20_000),
    ("assess", "tables/hotel_segment", 200),
    ("assess", "texts/trec_questions", 200),
    ("compare", "pendigits", 200),
]


def seconds(folder, checkout, call, name, n_labels):
    warnings.simplefilter("ignore")
    if checkout:
        sys.path.insert(0, str(checkout / "src"))
    import semikernel as sk

    if "/" in name:
        X = pd.read_csv(folder / f"{name}.csv.gz")
        y = pd.factorize(X.pop("target"))[0]
    else:
        X, y = (part[: 5_000 if call == "compare" else None] for part in load(folder, name))
    y = keep_labels(y, np.random.default_rng(0).choice(len(y), n_labels, replace=False))
    if call == "assess":
        loop = sk.LabelingLoop(X, y)
        assert loop.model
    start = time.perf_counter()
    loop.assess() if call == "assess" else sk.evaluation.compare(X, y)
    return time.perf_counter() - start


def line(options, case):
    ours = isolated(seconds, options.data, None, *case)[0]
    if options.released is None:
        return *case, ours, "", ""
    theirs = isolated(seconds, options.data, options.released, *case)[0]
    return *case, ours, theirs, ours / theirs


def configure(parser):
    parser.add_argument("--released", type=Path, help="a checkout of the released code")


if __name__ == "__main__":
    options = parse(__doc__, configure=configure)
    header = ["Call", "Set", "Labels", "Seconds", "Released", "Ratio"]
    print_table(header, (line(options, case) for case in CASES))
