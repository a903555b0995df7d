"""Tuning the text encoder on the labels, beside SetFit and beside the untuned encoder."""

import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import keep_labels, print_table, run
from embeddings import calibration_error
from joblib import Memory

import semikernel as sk
from semikernel.embedding import TextEmbedder, tuning
from semikernel.evaluation import estimate_accuracy

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SETS = ["sst2", "trec_questions", "ag_news", "banking77", "german_news"]
#: SetFit's pass over all pairs would take 3,000 steps on the first, and long ones on the second.
SETFIT_STEPS = {"banking77": 300, "german_news": 40}


def accuracy(options):
    """Error on the unlabeled rows, and CPU seconds. The fit includes tuning and embedding anew."""
    setfit = Memory(options.cache, verbose=0).cache(run_setfit)

    def figures(name, seed):
        texts, y, labeled = draw(options.data, name, options.rows, seed)
        table, partial = pd.DataFrame({"text": texts}), keep_labels(y, labeled)
        untuned, seconds = classifier(tune=False).fit(table, partial), []
        with patch.object(tuning, "tune", clocked(tuning.tune, seconds)):
            tuned = clocked(classifier(tune=True).fit, seconds)(table, partial)
        peer, peer_seconds = setfit(texts, y, labeled, SETFIT_STEPS.get(name, -1))
        rest = partial == -1
        answers = untuned.transduction_, tuned.transduction_, peer
        errors = [100 * np.mean(answer[rest] != y[rest]) for answer in answers]
        gaps = [calibration_error(m.label_distributions_[rest], y[rest]) for m in (untuned, tuned)]
        return *errors, *gaps, *seconds, peer_seconds

    def row(name):
        means = np.mean([figures(name, seed) for seed in options.seeds], axis=0)
        return name, *(f"{x:.1f}" for x in means[:3]), *means[3:5], *map(round, means[5:])

    header = ["set", "untuned", "tuned", "SetFit", "calibration, untuned", "tuned"]
    print_table([*header, "tuning, s", "fit, s", "SetFit, s"], map(row, options.sets))


def intervals(options):
    """The estimate of accuracy with its interval, beside the accuracy on the unlabeled rows."""

    def row(name, seed):
        texts, y, labeled = draw(options.data, name, options.rows, seed)
        table, partial = pd.DataFrame({"text": texts}), keep_labels(y, labeled)
        model = classifier(tune=True).fit(table, partial)
        found = estimate_accuracy(model, table, partial)
        truth = np.mean((model.transduction_ == y)[partial == -1])
        return name, seed, found.accuracy, found.low, found.high, truth

    rows = (row(name, seed) for name in options.sets for seed in options.seeds)
    print_table(["set", "seed", "estimate", "low", "high", "true"], rows)


def classifier(tune):
    return sk.SemiKernelClassifier(columns={"text": TextEmbedder(MODEL, tune=tune)}, unlabeled=-1)


def clocked(function, seconds):
    """`function`, but each call appends its CPU time to `seconds`."""

    def call(*arguments):
        start = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - start)
        return result

    return call


def draw(folder, name, n_rows, seed):
    """The first rows of a set, and max(50, 3·Q) to label: one a class, the rest uniformly."""
    table = pd.read_csv(folder / "texts" / f"{name}.csv.gz", nrows=n_rows, keep_default_na=False)
    classes, y = np.unique(table["target"], return_inverse=True)
    random = np.random.default_rng(seed)
    first = [random.choice(np.flatnonzero(y == code)) for code in range(len(classes))]
    others = np.setdiff1d(np.arange(len(y)), first)
    rest = random.choice(others, max(50, 3 * len(classes)) - len(first), replace=False)
    return table["text"].to_numpy(object), y, np.concatenate([first, rest])


def run_setfit(texts, y, labeled, max_steps):
    """Predictions, and the CPU seconds of training. Defaults, but for bfloat16 and `max_steps`."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MODEL)
    examples = Dataset.from_dict({"text": texts[labeled].tolist(), "label": y[labeled].tolist()})
    with tempfile.TemporaryDirectory() as folder, torch.autocast("cpu", cache_enabled=False):
        settings = TrainingArguments(
            folder, max_steps=max_steps, save_strategy="no", report_to="none"
        )
        trainer = Trainer(model, settings, train_dataset=examples)
        start = time.process_time()
        trainer.train_embeddings(examples["text"], examples["label"], args=settings)
    trainer.train_classifier(list(examples["text"]), list(examples["label"]), args=settings)
    seconds = time.process_time() - start
    return model.predict(texts.tolist(), as_numpy=True), seconds


def configure(parser):
    parser.add_argument("--sets", type=lambda text: text.split(","), default=SETS)
    parser.add_argument("--seeds", type=lambda text: [*map(int, text.split(","))], default=[0])
    parser.add_argument("--rows", type=int, default=1500, help="the first so many of each set")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep SetFit's results")


if __name__ == "__main__":
    run(__doc__, accuracy, intervals, configure=configure)
