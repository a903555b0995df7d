"""Reading and encoding a CSV file, beside another checkout of semikernel."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import generate, load, print_table, run

_MEASURE = """
import json, sys, time
from semikernel.encoding import TableEncoder
from semikernel.io.tables import read_table
from pathlib import Path

clock, seconds = getattr(time, sys.argv[2]), []
for _ in range(3):
    start = clock()
    frame = read_table(Path(sys.argv[1])).features()
    read, encoder = clock(), TableEncoder()
    encoder.fit_transform(frame)
    fitted = clock()
    encoder.transform(frame)
    seconds.append([read - start, fitted - read, clock() - fitted])
print(json.dumps([min(stage) for stage in zip(*seconds)]))
"""


def _tables(options):
    n, random = options.rows, np.random.default_rng(0)
    yield "MNIST", pd.DataFrame(load(options.data, "mnist")[0][: n // 10]).add_prefix("x")
    yield "Generated", pd.DataFrame(generate(n)[0].round(5)).add_prefix("x")
    yield "Adult", pd.read_csv(options.data / "adult.csv.gz")
    times = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 10**8, n // 5), "s")
    written = {
        "price": [f"${x:,.2f}" for x in random.lognormal(6, 1, len(times))],
        "length": [f"{x:.1f} cm" for x in random.uniform(0, 200, len(times))],
        "gaps": [f"{x:.5f}" if x < 1 else "NA" for x in random.normal(size=len(times))],
        "time": times.strftime("%d/%m/%Y %H:%M"),
        "day": times.strftime("%Y-%m-%d"),
        "city": random.choice(["Rome", "Oslo", "Lima"], len(times)),
        "id": [f"A{number}" for number in range(len(times))],
    }
    yield "Prices, units and dates", pd.DataFrame(written)


def _seconds(source, path, clock):
    environment = os.environ | {"PYTHONPATH": str(source / "src")}
    command = [sys.executable, "-c", _MEASURE, path, clock]
    return json.loads(subprocess.check_output(command, env=environment))


def speed(options):
    clock = "process_time" if options.cpu else "perf_counter"

    def rows(path):
        for name, frame in _tables(options):
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path)
            now, before = (
                _seconds(s, path, clock) for s in (Path(__file__).parents[1], options.other)
            )
            ratios = [(now[0] + now[stage]) / (before[0] + before[stage]) for stage in (1, 2)]
            yield f"{name}, {len(frame):,} × {frame.shape[1]}", *now, *before, *ratios

    stages = ["Read (s)", "Fit and encode", "Encode"]
    header = ["File", *stages, *(f"Other: {s}" for s in stages), "Ratio, fit", "Ratio, new rows"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, rows(Path(folder, "table.csv")))


def _configure(parser):
    parser.add_argument("--other", type=Path, required=True, help="the checkout to compare with")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")


if __name__ == "__main__":
    run(__doc__, speed, configure=_configure)
