"""Whole commands on large files and on a cluster, and prediction against the released code.

Generated files are kept in --scratch and used again. --size 0.1 runs at a tenth of the sizes.
"""

import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from common import generate, isolated, keep_labels, print_table, run, timed

N_LABELS, CLASSES = 200, np.array(["a", "b"])
#: The files of a million rows in the folders for `parquet`, and in the one for `cluster`.
SMALL_FOLDER, LARGE_FOLDER, CLUSTER_FOLDER = 2, 20, 8


def table_of(X, y, n_labels):
    labels = pa.array(CLASSES[y], mask=np.arange(len(y)) >= n_labels)
    return pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"label": labels})


def write_files(scratch, n):
    """One set of n rows as CSV, and copies of it, each with some noise of its own, as Parquet."""
    X, y = generate(n)
    style = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(table_of(X.round(4), y, N_LABELS), scratch / "large.csv", style)
    pyarrow.csv.write_csv(table_of(X[:300].round(4), y[:300], 30), scratch / "small.csv", style)
    for number in range(LARGE_FOLDER):
        noise = 0.1 * np.random.default_rng(number).standard_normal(X.shape, np.float32)
        table = table_of(X.astype(np.float32) + noise, y, 0 if number else N_LABELS)
        file = scratch / f"{number}.parquet"
        pyarrow.parquet.write_table(table, file, row_group_size=n // 5, use_dictionary=False)
        for count in (c for c in (SMALL_FOLDER, LARGE_FOLDER, CLUSTER_FOLDER) if number < c):
            (link := scratch / f"folder{count}" / file.name).parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.hardlink_to(file)
    np.save(scratch / "truth.npy", y)


def files(options):
    """Write the generated files, unless they are there."""
    scratch = options.scratch.resolve() / f"{options.size:g}"
    if not (scratch / "truth.npy").exists():
        scratch.mkdir(parents=True, exist_ok=True)
        isolated(write_files, scratch, round(1e6 * options.size))
    return scratch


def start(folder, line, released=None):
    # Both sides keep their compiled modules, as an installed package does.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    environment |= {"PYTHONPYCACHEPREFIX": str(folder.parent / "compiled")}
    if released:
        environment["PYTHONPATH"] = str(released.resolve() / "src")
    arguments = [sys.executable, "-m", "semikernel", *line.split()]
    return subprocess.Popen(arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL)


def command(options, line, released=None):
    """The seconds of a command, and its peak memory in MB."""
    folder = files(options)
    begun = time.perf_counter()
    _, status, usage = os.wait4(start(folder, line, released).pid, 0)
    assert status == 0, line
    seconds = usage.ru_utime + usage.ru_stime if options.cpu else time.perf_counter() - begun
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def predicted_in(path):
    """Whether each row of an output is said to be of the second class."""
    if path.suffix == ".csv":
        only = pyarrow.csv.ConvertOptions(include_columns=["label_predicted"])
        table = pyarrow.csv.read_csv(path, convert_options=only)
    else:
        table = pyarrow.parquet.read_table(path, columns=["label_predicted"])
    return pa.compute.equal(table[0], CLASSES[1]).to_numpy()


def error_of(options, name):
    predicted = isolated(predicted_in, files(options) / name)[0]
    truth = np.resize(np.load(files(options) / "truth.npy").astype(bool), len(predicted))
    return f"{100 * np.mean((predicted != truth)[N_LABELS:]):.2f}"


def sides(options):
    return ({"released": options.released} if options.released else {}) | {"now": None}


def fit_and_predict(size, released, is_cpu, seed):
    if released:
        sys.path.insert(0, str(released / "src"))
    import semikernel as sk

    n = round(100_000 * size)
    X, y = generate(6 * n, seed=seed)
    model = sk.SemiKernelClassifier().fit(X[:n], keep_labels(y[:n], np.arange(N_LABELS)))
    clock = time.process_time if is_cpu else time.perf_counter
    begun, predicted = clock(), model.predict(X[n:])
    return clock() - begun, 100 * np.mean(predicted != y[n:])


def predict(options):
    """The first `predict` of 500,000 new rows, after a fit on 100,000, for each of --seeds sets."""

    def lines():
        for name, released in sides(options).items():
            settings = options.size, released, options.cpu
            runs = [isolated(fit_and_predict, *settings, s)[0] for s in range(options.seeds)]
            yield name, *(f"{mean:.2f}" for mean in np.mean(runs, axis=0))

    print_table(["Code", "Seconds", "Error, %"], lines())


def csv(options):
    """`label` on a million rows, with its estimates and the model file."""

    def lines():
        for name, released in sides(options).items():
            command(options, "label small.csv -t label -o out.csv", released)  # compiles
            line = "label large.csv -t label -o out.csv --model large.skm"
            seconds, peak = command(options, line, released)
            yield name, f"{seconds:.1f}", error_of(options, "out.csv"), f"{peak:.0f}"

    print_table(["Code", "Seconds", "Error, %", "Peak MB"], lines())


def startup(options):
    """`predict` on 300 rows: the median of five runs."""

    def lines():
        for name, released in sides(options).items():
            command(options, "label small.csv -t label -o out.csv --model small.skm", released)
            line = "predict small.skm small.csv -o out.csv"
            yield name, f"{np.median([command(options, line, released)[0] for _ in range(5)]):.2f}"

    print_table(["Code", "Seconds"], lines())


def parquet(options):
    """`label` on folders of 2 and 20 million rows."""

    def lines():
        for count in SMALL_FOLDER, LARGE_FOLDER:
            seconds, peak = command(options, f"label folder{count} -t label -o out.parquet")
            rows = f"{count * 1e6 * options.size:,.0f}"
            yield rows, f"{seconds:.1f}", error_of(options, "out.parquet"), f"{peak:.0f}"

    print_table(["Rows", "Seconds", "Error, %", "Peak MB"], lines())


def cluster(options):
    """`label --dask` on 8 million rows, with workers of one thread on this machine."""
    from distributed import Client, LocalCluster

    folder = files(options)

    def label(address, output):
        return start(folder, f"label folder{CLUSTER_FOLDER} -t label -o {output} --dask {address}")

    def lines():
        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        settings["silence_logs"] = logging.CRITICAL  # about the worker that is killed
        with LocalCluster(n_workers=1, **settings) as local, Client(local) as client:
            for n_workers, kills in (1, False), (2, False), (2, True):
                local.scale(n_workers)
                client.wait_for_workers(n_workers)
                client.run(exec, "import semikernel.labeling.export")

                def work(kills=kills):
                    process = label(local.scheduler_address, "out")
                    while kills and process.poll() is None:
                        if any(folder.glob(".out-*/new/part-*")):
                            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
                            break
                        time.sleep(0.05)
                    assert process.wait() == 0

                seconds = timed(work, repeats=1)[0]
                predicted = predicted_in(folder / "out")
                if n_workers == 1:
                    first = predicted
                name = f"{n_workers}{', one killed' * kills}"
                yield name, f"{seconds:.1f}", error_of(options, "out"), np.sum(predicted != first)

    print_table(["Workers", "Seconds", "Error, %", "Labels changed"], lines())


def configure(parser):
    parser.add_argument("--released", type=Path, help="a checkout of version 0.1.0")
    parser.add_argument("--scratch", type=Path, default=Path("scratch"), help="takes 5 GB")
    parser.add_argument("--size", type=float, default=1, help="a factor on the numbers of rows")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="count processor time, not elapsed time")


if __name__ == "__main__":
    run(__doc__, files, predict, csv, startup, parquet, cluster, configure=configure)
