"""Reading a table file and encoding its columns, against the released code."""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import generate, isolated, load, parse, print_table

#: The two versions take turns, so that a busy spell does not fall on one of them.
TURNS, REPEATS = 2, 3


def write_files(data, folder):
    """Yield the name and the path of each file."""
    adult = pd.read_csv(data / "adult.csv.gz")
    frames = {
        "Generated numbers": pd.DataFrame(generate(200_000)[0].round(5)).add_prefix("x"),
        "MNIST": pd.DataFrame(load(data, "mnist")[0][:10_000]).add_prefix("x"),
        "Adult": adult,
        "Adult, first rows": adult[:1000],
        "Hotel bookings": pd.read_csv(data / "tables" / "hotel_segment.csv.gz"),
        "SMS": pd.read_csv(data / "sms_spam.csv.gz"),
    }
    for name, frame in frames.items():
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path := folder / f"{name}.csv")
        yield f"{name}, {len(frame):,} × {frame.shape[1]}, CSV", path
    adult.to_parquet(path := folder / "adult.parquet")
    yield f"Adult, {len(adult):,} × {adult.shape[1]}, Parquet", path
    adult[:5000].to_excel(path := folder / "adult.xlsx", index=False)
    yield f"Adult, 5,000 × {adult.shape[1]}, Excel", path


def measure(paths, checkout, clock):
    """For each file, the least seconds for reading, and for reading plus encoding."""
    if checkout:
        sys.path.insert(0, str(checkout / "src"))
    from semikernel.encoding import TableEncoder
    from semikernel.io import tables

    assert not checkout or Path(tables.__file__).is_relative_to(checkout)
    warnings.simplefilter("ignore")

    def once(path):
        start = clock()
        table = tables.read_table(path)
        read = clock()
        TableEncoder().fit_transform(table.features())
        return read - start, clock() - start

    runs = ([once(path) for _ in range(REPEATS)] for path in paths)
    return [tuple(map(min, zip(*seconds, strict=True))) for seconds in runs]


def configure(parser):
    parser.add_argument("--released", type=Path, required=True, help="a checkout of version 0.1.0")
    parser.add_argument("--cpu", action="store_true", help="count processor time, not wall time")


if __name__ == "__main__":
    options = parse(__doc__, configure=configure)
    clock = time.process_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        names, paths = zip(*write_files(options.data, Path(folder)), strict=True)
        checkouts = (options.released.resolve(), None)
        turns = [[isolated(measure, paths, c, clock)[0] for c in checkouts] for _ in range(TURNS)]
    old, new = np.min(turns, axis=0)
    print_table(
        ["File", "Released: read (s)", "and encode", "Now: read", "and encode", "Ratio"],
        ((name, *a, *b, b[1] / a[1]) for name, a, b in zip(names, old, new, strict=True)),
    )
