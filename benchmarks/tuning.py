"""Tuning the text encoder on the labels, beside SetFit and beside the untuned encoder."""

import tempfile
import time

import numpy as np
import pandas as pd

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SETS = ["sst2", "trec_questions", "ag_news", "banking77", "german_news"]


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
