"""Practice data for the manual's guides, and a stand-in for the person who labels it.

Each set is written into the working folder with most of its labels hidden. The hidden labels go to
answers.csv, which semikernel never reads. The data and its labels are the work of:

- census: the Adult set, by R. Kohavi and B. Becker (UCI). It is downloaded from OpenML.
- questions, inbox: BANKING77, by I. Casanueva, T. Temčinas, D. Gerz, M. Henderson and I. Vulić
  (PolyAI; CC BY 4.0). It is downloaded from PolyAI's repository.
- photos: CIFAR-10, by A. Krizhevsky, V. Nair and G. Hinton. It is downloaded from OpenML.
- digits: handwritten digits, by E. Alpaydin and C. Kaynak (UCI). They come with scikit-learn.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer
from PIL import Image
from sklearn.datasets import fetch_openml, load_digits

ANSWERS = "answers.csv"
BANKING77 = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
    "master/banking_data/train.csv"
)
INTENTS = [
    "card_arrival",
    "change_pin",
    "exchange_rate",
    "lost_or_stolen_card",
    "request_refund",
    "terminate_account",
]
RARE_INTENT = "transaction_charged_twice"
#: Four of CIFAR-10's classes, by their numbers there.
ANIMALS = {2: "bird", 3: "cat", 5: "dog", 7: "horse"}

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)


@app.command()
def census():
    """Write people.csv, which has no labels, and new_people.csv."""
    adult = fetch_openml("adult", version=2).frame.rename(columns={"class": "income"})
    people = numbered(adult, "income").drop(columns="income")
    write(people[1000:11_000], "people.csv")
    write(people[:1000], "new_people.csv")


@app.command()
def questions():
    """Write questions.csv, which has questions on six topics and no labels."""
    bank = pd.read_csv(BANKING77).rename(columns={"category": "topic"})
    write(numbered(bank[bank["topic"].isin(INTENTS)], "topic")[["id", "text"]], "questions.csv")


@app.command()
def inbox():
    """Write inbox.csv, in which five questions are known to be about a double charge."""
    bank = pd.read_csv(BANKING77)
    bank["topic"] = np.where(bank.pop("category") == RARE_INTENT, "charged_twice", "other")
    bank = numbered(bank, "topic")
    members = bank.loc[bank["topic"] == "charged_twice", "topic"]
    write(bank.assign(topic=members.head(5)), "inbox.csv")
    print(f"{len(members)} of them are about a double charge, and 5 of those are labeled")


@app.command()
def digits():
    """Write digits.csv, in which three rows of each digit have a label."""
    table = load_digits(as_frame=True).frame.astype("Int64").rename(columns={"target": "digit"})
    table = numbered(table, "digit")
    write(table.assign(digit=table.groupby("digit")["digit"].head(3)), "digits.csv")


@app.command()
def photos():
    """Write the folder photos, in which three photos of each animal are sorted into subfolders."""
    rows, numbers = fetch_openml("CIFAR_10_small", version=1, as_frame=False, return_X_y=True)
    pixels = rows.astype(np.uint8).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    animals = pd.Series(numbers.astype(int)).map(ANIMALS).dropna().head(300)
    known = animals.groupby(animals).head(3)
    paths = [Path("photos", known.get(row, ""), f"{row:04}.png") for row in animals.index]
    for row, path in zip(animals.index, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[row]).save(path)
    answers = pd.DataFrame({"path": [path.as_posix() for path in paths], "label": animals})
    answers.to_csv(ANSWERS, index=False)
    print(f"Wrote {len(paths)} photos, of which {len(known)} are in subfolders")


@app.command()
def answer(batch: Path):
    """Fill in a batch with the true labels, as you would in a spreadsheet."""
    rows, truth = with_truth(batch)
    rows.assign(**{truth.name: truth}).to_csv(batch, index=False)


@app.command()
def check(result: Path):
    """Compare the classes that the model gave with the true labels."""
    rows, truth = with_truth(result)
    predicted = rows[f"{truth.name}_predicted"]
    by_model = predicted != ""
    if truth.name in rows:
        by_model &= rows[truth.name] == ""
    is_right = (predicted == truth)[by_model]
    share = f", and {is_right.mean():.1%} of them are right" if len(is_right) else ""
    print(f"The model gave {len(is_right):,} labels{share}")


def numbered(table, target):
    """The shuffled rows with an id each. Their labels are kept in the file of answers."""
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    table.insert(0, "id", table.index + 1)
    table[["id", target]].to_csv(ANSWERS, index=False)
    return table


def write(table, name):
    table.to_csv(name, index=False)
    print(f"Wrote {name}, with {len(table):,} rows")


def with_truth(path):
    """A file's cells as text, and the true label of each of its rows."""
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    answers = pd.read_csv(ANSWERS, dtype=str)
    key, target = answers.columns
    return rows, rows[key].map(answers.set_index(key)[target]).rename(target)


if __name__ == "__main__":
    app()
