"""Each guide, followed from an empty folder to its result, on generated stand-ins for its data."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import GUIDES, Downloads, as_cifar, follow

import semikernel as sk

#: Words that tell each topic of the practice questions. The rest of a question is the same for all.
TOPICS = {
    "card_arrival": "arrive post waiting",
    "change_pin": "pin digits code",
    "exchange_rate": "exchange rate currency",
    "lost_or_stolen_card": "stolen wallet took",
    "request_refund": "refund money back",
    "terminate_account": "delete close leave",
    "transaction_charged_twice": "twice double duplicate",
    "top_up_failed": "top up failed",
}
FILLERS = "a cat dog naps my the please help can you why how now today"
#: Summary lines whose wording does not depend on the data. Of others, only the title is compared.
WORDED = ("Rows", "Accuracy", "Guarantee", "Forecast", "Coverage", "Left", "Expect", "Wrote")
#: Lines that only some data brings out, so it is enough if any step of the guide prints them.
OCCASIONAL = {"Caveat"}


def adult(random, n=1500):
    numbers = ["age", "fnlwgt", "education-num", "capital-gain", "capital-loss", "hours-per-week"]
    categories = (
        "workclass education marital-status occupation relationship race sex native-country"
    )
    table = pd.DataFrame({name: random.normal(40, 10, n).round() for name in numbers})
    for name in categories.split():
        table[name] = pd.Categorical(random.choice(["red", "green", "blue"], n))
    is_rich = table["age"] + random.normal(0, 2, n) > 42
    return table.assign(**{"class": pd.Categorical(np.where(is_rich, ">50K", "<=50K"))})


def banking77(random):
    # The class to find is rare only beside a large other one.
    topics = [*np.repeat(list(TOPICS), 30), *["top_up_failed"] * 500]
    words = (
        [*random.choice(TOPICS[topic].split(), 2), *random.choice(FILLERS.split(), 4)]
        for topic in topics
    )
    return pd.DataFrame({"text": [" ".join(text) for text in words], "category": topics})


def cifar(random, n=150):
    """Noisy squares, with a color for each class."""
    numbers = np.arange(n) % 10
    colors = random.integers(0, 200, (10, 1, 1, 3))
    return as_cifar(colors[numbers] + random.integers(0, 50, (n, 32, 32, 3)), numbers)


@pytest.fixture(scope="module")
def downloads():
    random = np.random.default_rng(0)
    return Downloads(adult(random), banking77(random), cifar(random))


@pytest.fixture
def follow_guide(downloads, tmp_path):
    """Follow a guide, check the output that it shows, and return the reader's working folder."""

    def follow_guide(name):
        (page,) = (page for page in GUIDES if page.stem == name)
        steps = follow(page, downloads, tmp_path)
        elsewhere = OCCASIONAL & kinds_of_line("".join(step.printed for step in steps))
        for step in (step for step in steps if step.shown):
            shown = kinds_of_line(step.shown.code)
            assert shown, f"line {step.shown.line} of {page.name} shows no output"
            assert shown <= kinds_of_line(step.printed) | elsewhere, step.printed
        (answers,) = tmp_path.glob("*/answers.csv")
        return answers.parent

    return follow_guide


@pytest.fixture
def tiny_hub(tmp_path, monkeypatch):
    """Tiny models stand in for the pretrained ones."""
    import tiny_models

    def download(name, **_):
        folder = tmp_path / "hub" / name
        if not folder.exists():
            save = tiny_models.save_image_model if "dino" in name else tiny_models.save_encoder
            save(folder)
        return str(folder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.get_cached_repo_tree", lambda *_, **__: [])
    monkeypatch.setenv("SEMIKERNEL_CACHE", str(tmp_path / "cache"))


def kinds_of_line(output):
    """The lines without their numbers, or just their titles. A line that goes on has no title."""
    kinds = set()
    for line in output.splitlines():
        title, gap, _ = line.partition("  ")
        if gap and title not in WORDED:
            kinds.add(title)
        else:
            kinds.add(re.sub(r"\d[\d.,]*", "#", " ".join(line.split())))
    return kinds


def by_model(folder, name):
    """Whether each of the classes that the model gave in a file is right."""
    answers = pd.read_csv(folder / "answers.csv", index_col=0).squeeze()
    rows = pd.read_csv(folder / name, index_col=answers.index.name)
    given = rows[answers.name].dropna().index if answers.name in rows else []
    predicted = rows[f"{answers.name}_predicted"].drop(given).dropna()
    return predicted == answers[predicted.index]


def test_a_table(follow_guide):
    folder = follow_guide("table")
    is_right, new_is_right = by_model(folder, "labeled.csv"), by_model(folder, "new_labeled.csv")
    assert len(is_right) == 300
    assert is_right.mean() > 0.9
    assert 500 < len(new_is_right) < 1000
    assert new_is_right.mean() > 0.9
    assert "How the columns were read" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("tiny_hub")
def test_texts(follow_guide):
    folder = follow_guide("texts")
    is_right = by_model(folder, "labeled.csv")
    assert len(is_right) == 150
    assert is_right.mean() > 0.8
    assert len(sk.load(folder / "topics.skm").classes_) == 6


@pytest.mark.usefixtures("tiny_hub")
def test_photos(follow_guide):
    is_right = by_model(follow_guide("photos"), "labeled.csv")
    assert len(is_right) == 60 - 12 - 20
    assert is_right.mean() > 0.9


def test_a_rare_class(follow_guide):
    found = pd.read_csv(follow_guide("rare-class") / "found.csv")
    assert found["id"].is_unique
    assert len(found) >= 23  # of the 25 that had no label
    assert found["text"].str.contains("twice|double|duplicate").all()


def test_a_guarantee(follow_guide):
    folder = follow_guide("guarantee")
    is_right = by_model(folder, "accepted.csv")
    assert pd.read_csv(folder / "accepted.csv")["digit_status"].eq("accepted").sum() == len(
        is_right
    )
    assert len(is_right) > 1000
    assert is_right.mean() >= 0.95


def test_every_guide_is_followed():
    source = Path(__file__).read_text(encoding="utf-8")
    assert [page for page in GUIDES if f'follow_guide("{page.stem}")' not in source] == []
