"""Follow a guide of the manual as its reader does.

As a script, this follows the guides on the real data, and pastes what each command prints into the
block of text behind it:

    python tests/manual.py --data DATA [docs/guides/table.md ...]

DATA is the benchmarks' folder, whose copies of the sets stand in for the downloads.
"""

import argparse
import contextlib
import io
import os
import re
import runpy
import shlex
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.utils import Bunch

from semikernel import cli
from semikernel.web import Server

ROOT = Path(__file__).parents[1]
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
CIFAR_CLASSES = "airplane automobile bird cat deer dog frog horse ship truck"


@dataclass(frozen=True)
class Block:
    """A fenced block of a page. Its code lies between `start` and `end` in the page's text."""

    language: str
    code: str
    start: int
    end: int
    line: int

    def run_python(self, page, namespace):
        # The padding gives a traceback the page's own line numbers.
        exec(compile("\n" * self.line + self.code, page, "exec"), namespace)

    def commands(self):
        lines = self.code.replace("\\\n", " ").splitlines()
        return list(filter(None, (shlex.split(line, comments=True) for line in lines)))


@dataclass
class Step:
    """What a block printed, and the text block behind it in which the guide shows that, if any."""

    printed: str
    shown: Block | None = None


@dataclass(frozen=True)
class Downloads:
    """What the practice script would download, in the form in which it comes."""

    adult: pd.DataFrame
    banking77: pd.DataFrame
    cifar: tuple[np.ndarray, np.ndarray]

    def fetch_openml(self, name, **_):
        return {"adult": Bunch(frame=self.adult.copy()), "CIFAR_10_small": self.cifar}[name]

    def read_csv(self, source, read_file=pd.read_csv, **settings):
        is_download = str(source).startswith("https://")
        return self.banking77.copy() if is_download else read_file(source, **settings)


def blocks(page):
    text = page.read_text(encoding="utf-8")
    found = re.finditer(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [Block(f[1], f[2], *f.span(2), text.count("\n", 0, f.start(2))) for f in found]


def follow(page, downloads, folder):
    """Run a guide's blocks in `folder`, and return a `Step` for each. Text blocks are not run."""
    (folder / "examples").symlink_to(ROOT / "examples")
    namespace = {"__name__": "example"}
    steps = []
    with contextlib.chdir(folder):
        for block in blocks(page):
            if block.language == "text":
                steps[-1].shown = block
                continue
            printed = io.StringIO()
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                if block.language == "python":
                    block.run_python(page, namespace)
                elif block.language == "sh":
                    for command in block.commands():
                        assert not run(command, downloads), f"{command}\n{printed.getvalue()}"
            steps.append(Step(printed.getvalue()))
    return steps


def run(command, downloads):
    """Run a shell command and return its exit status. In this process, imports are paid once."""
    try:
        match command:
            case ["semikernel", *arguments]:
                with mock.patch.object(Server, "wait"):  # as if Ctrl-C came at once
                    cli.main(arguments)
            case ["python", script, *arguments]:
                with (
                    mock.patch("sys.argv", [script, *arguments]),
                    mock.patch("sklearn.datasets.fetch_openml", downloads.fetch_openml),
                    mock.patch("pandas.read_csv", downloads.read_csv),
                ):
                    runpy.run_path(script, run_name="__main__")
            case ["mkdir", name]:
                Path(name).mkdir()
            case ["cd", name]:
                os.chdir(name)
            case ["head", "-n", n, name]:
                print(*Path(name).read_text(encoding="utf-8").splitlines()[: int(n)], sep="\n")
            case _:
                raise NotImplementedError(shlex.join(command))
    except SystemExit as stop:
        return stop.code
    return 0


def as_cifar(pixels, numbers):
    """Images as OpenML has them: a row each, one color after the other, and classes as text."""
    return pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1), numbers.astype(str).astype(object)


def real_downloads(data):
    adult = pd.read_csv(data / "adult.csv.gz", na_values="?").rename(columns={"income": "class"})
    adult.columns = adult.columns.str.replace("_", "-")
    bank = pd.read_csv(data / "texts" / "banking77.csv.gz").rename(columns={"target": "category"})
    with zipfile.ZipFile(data / "cifar10_sample.zip") as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"test/.*\.jpg", name)]
        names = np.random.default_rng(0).permutation(sorted(names))
        pixels = np.stack([Image.open(archive.open(name)) for name in names])
    numbers = np.array([CIFAR_CLASSES.split().index(name.split("/")[1]) for name in names])
    return Downloads(adult, bank, as_cifar(pixels, numbers))


def paste_outputs(page, downloads):
    with tempfile.TemporaryDirectory() as folder:
        steps = follow(page, downloads, Path(folder))
    text = page.read_text(encoding="utf-8")
    for step in reversed(steps):
        if step.shown:
            text = text[: step.shown.start] + step.printed + text[step.shown.end :]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("pages", type=Path, nargs="*", default=GUIDES, help="by default, all")
    options = parser.parse_args()
    downloads = real_downloads(options.data)
    for page in options.pages:
        paste_outputs(page.resolve(), downloads)
