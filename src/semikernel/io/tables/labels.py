"""The target column of a file as classes."""

import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.cells import Cells, distinct, to_text

MAX_CLASSES = 1000
#: Words that mark an unlabeled row in some files and are a class in others.
_GAP_WORDS = {"na", "n/a", "nan", "null", "<na>", "-"}
#: What a spreadsheet shows where a formula found no label.
_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!")
#: Labels that are typed where the class is not known yet.
_PLACEHOLDER = re.compile(
    r"(?i)(un|not[ _]?)(known|label+ed|classified|categori[sz]ed|assigned|reviewed|sorted|tagged)"
    r"|to[ _]?do|tb[acd]|[?._]+"
)
#: Nobody means different classes by Yes and yes.
_TRUTHS = {"y", "n", "yes", "no", "true", "false", "ok"}
#: A label with this share of the rows may be standing in for gaps.
_PLACEHOLDER_SHARE = 0.8
#: A spelling that is this much rarer than another of the same word is a slip.
_STRAY_SHARE = 0.2
#: The apostrophe that keeps text from being a formula.
_ESCAPE = re.compile(r"^'(?=[=+@-])")
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})([.,]\d+)?(e[+-]?\d\d?)?")


class LabelReader:
    """Turn the cells of a target column into labels, with None where a row is unlabeled.

    Cells that differ only in case, spaces or a number's spelling are one class, named by the most
    common of them, unless case may be what tells two classes apart. Names become integers if
    the first ones are all written as such.

    Parameters
    ----------
    name
        The column, for messages.
    unlabeled
        The texts that mean unlabeled, besides an empty cell. By default "?" does, and words such
        as "NA" do in a column without other gaps.
    exact
        Whether case and a final full stop tell classes apart.
    classes
        Classes that are known already, as those of a model.
    """

    def __init__(
        self,
        name: str,
        unlabeled: Collection[str] = (),
        exact: bool = False,
        classes: Collection[Any] = (),
    ) -> None:
        self.name = name
        self.exact = exact or len({str(label).casefold() for label in classes}) < len(classes)
        self.is_told = bool(unlabeled)
        self.gaps = {"", *map(self.key, unlabeled or ["?", *_ERRORS])}
        self.classes = {self.key(str(label)): label for label in classes}
        #: How often each spelling has occurred so far, by key.
        self.spellings = {key: Counter([str(label)]) for key, label in self.classes.items()}

    def key(self, text: str) -> str:
        """What all spellings of a class share."""
        text = _ESCAPE.sub("", " ".join(unicodedata.normalize("NFKC", text).split()))
        if _NUMBER.fullmatch(text):
            return re.sub(r"^\+|[.,](00?|0{4,})$", "", text)  # 1,000 is not 1
        return text if self.exact else re.sub(r"(?<=\w)\.$", "", text.casefold())

    def read(self, cells: Cells) -> Array:
        """Labels as objects. Classes keep their names from one call to the next."""
        return self.read_all([cells])[0]

    def read_all(self, columns: Sequence[Cells]) -> list[Array]:
        """The labels of several columns, whose classes are named together."""
        spellings: dict[str, Counter[str]] = {}
        keyed = []
        for values, positions in (distinct(label_text(cells)) for cells in columns):
            if len(values) > 10 * MAX_CLASSES:
                self._refuse_count(len(values))
            texts = [text or "" for text in values.to_pylist()]
            keys = [self.key(text) for text in texts]
            for key, text, count in zip(keys, texts, np.bincount(positions).tolist(), strict=True):
                spellings.setdefault(key, Counter())[" ".join(text.split())] += count
            keyed.append((keys, positions))
        for key, counts in spellings.items():
            self.spellings.setdefault(key, Counter()).update(counts)
        if not self.is_told:
            self._decide_gap_words(spellings)
        self._refuse_telling_case()
        new = {k: v for k, v in spellings.items() if k not in self.gaps and k not in self.classes}
        self._refuse_non_classes(new, is_complete=self.gaps.isdisjoint(spellings))
        if not self.is_told and _PLACEHOLDER.fullmatch(key := self._dominant()):
            self._refuse_placeholder(key)
        self._add_classes(new, is_boolean=pa.types.is_boolean(columns[0].type))
        return [np.array([*map(self.classes.get, keys)], object)[at] for keys, at in keyed]

    def find(self, name: str) -> Any:
        """The class that the user means by `name`."""
        if self.key(name) not in self.classes:
            raise InputError(
                f"No row of {self.name!r} is labeled {name!r}. Check the name, or label one first."
            )
        return self.classes[self.key(name)]

    def refuse_placeholder(self) -> None:
        """Where unlabeled rows are expected and none was read, stop if some label may mark them."""
        if self.is_told or not self.gaps.isdisjoint(self.spellings) or len(self.classes) < 3:
            return
        if key := next(filter(_PLACEHOLDER.fullmatch, self.classes), self._dominant()):
            self._refuse_placeholder(key)

    def _dominant(self) -> str:
        """The class of nearly all rows, or "" if there is none."""
        key = max(self.spellings, key=lambda key: self.spellings[key].total(), default="")
        return key if key and self._share(key) >= _PLACEHOLDER_SHARE else ""

    def _share(self, key: str) -> float:
        return self.spellings[key].total() / sum(c.total() for c in self.spellings.values())

    def _usual(self, key: str) -> str:
        return self.spellings[key].most_common(1)[0][0]

    def _refuse_placeholder(self, key: str) -> None:
        raise InputError(
            f"In {self.name!r}, {self._share(key):.0%} of the rows say {self._usual(key)!r}. "
            + _choice(self._usual(key))
        )

    def _decide_gap_words(self, spellings: dict[str, Counter[str]]) -> None:
        """A word such as NA marks the unlabeled rows only if nothing else does."""
        keys = sorted(spellings.keys() - self.gaps - self.classes.keys())
        words = [key for key in keys if key.casefold() in _GAP_WORDS]
        others = [self._usual(key) for key in self.spellings.keys() - self.gaps - set(words)]
        marks = [key for key in ("", "?") if key in self.spellings]
        for key in words:
            word = self._usual(key)
            if word == "-" and "+" in others:
                continue
            if marks:
                mark = repr(marks[0]) if marks[0] else "empty cells"
                raise InputError(
                    f"Column {self.name!r} has both {mark} and {word!r}. {_choice(word, marks)}"
                )
            codes = [other for other in others if re.fullmatch("[A-Z][A-Za-z]", other)]
            if key.casefold() == "na" and len(codes) > len(others) / 2 and self._share(key) <= 0.5:
                raise InputError(
                    f"Column {self.name!r} has {word!r} beside {min(codes)!r}. {_choice(word)}"
                )
            warnings.warn(
                f"{word!r} in {self.name!r} is taken as unlabeled. If it is a class, pass "
                '`unlabeled=[""]`.',
                stacklevel=2,
            )
            self.gaps.add(key)

    def _refuse_telling_case(self) -> None:
        """Spellings are joined where they look like slips, or like habits of typing."""
        cases = {
            key: _by_case(counts).most_common()
            for key, counts in self.spellings.items()
            if len(counts) > 1 and key not in self.gaps and key.upper() != key
        }
        varied = {key: counts for key, counts in cases.items() if len(counts) > 1}
        if varied.keys() <= _TRUTHS:
            return
        for key, ((usual, n_usual), (other, n_other), *more) in varied.items():
            is_code = len(key) <= 2 and key not in _TRUTHS
            is_own_word = len(varied) == 1 and not more and n_other > 2  # Polish and polish
            if n_other > _STRAY_SHARE * n_usual and (is_code or is_own_word):
                raise InputError(
                    f"Column {self.name!r} has the labels {usual!r} and {other!r}. If they are "
                    "different classes, pass `exact_labels=True`; if not, spell them alike."
                )

    def _refuse_non_classes(self, new: dict[str, Counter[str]], is_complete: bool) -> None:
        n_classes, n_labels = len(new), sum(counts.total() for counts in new.values())
        numbers = [float(key.replace(",", ".")) for key in new if _NUMBER.fullmatch(key.lower())]
        is_continuous = False
        if len(numbers) > 0.9 * n_classes:
            rarely_repeats = n_classes > n_labels / 2
            if all(number.is_integer() for number in numbers):
                is_spread = n_classes > 20 and np.ptp(numbers) > 2 * n_classes
                is_continuous = is_spread and rarely_repeats
            else:
                is_continuous = n_classes > 20 or (n_classes > 5 and rarely_repeats)
        if is_continuous:
            raise InputError(
                f"Column {self.name!r} looks continuous: it has {n_classes:,} different numbers. "
                "semikernel predicts classes, so group them into ranges or choose another column."
            )
        if len(self.classes) + n_classes > MAX_CLASSES:
            self._refuse_count(len(self.classes) + n_classes)
        if is_complete and n_classes > max(100, 0.9 * n_labels):
            raise InputError(
                f"Nearly every row has its own value in {self.name!r}, so these are not classes. "
                "Check that it is the right column."
            )

    def _refuse_count(self, count: int) -> None:
        raise InputError(
            f"Column {self.name!r} has {count:,} different values, and the limit is "
            f"{MAX_CLASSES:,} classes. If it is continuous, group its values into ranges."
        )

    def _add_classes(self, new: dict[str, Counter[str]], is_boolean: bool) -> None:
        known = list(self.classes.values())
        names = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in new.items()}
        whole = [key for key in new if re.fullmatch(r"-?(0|[1-9]\d{0,14})", key)]
        are_integers = isinstance(known[0], int) if known else whole == list(names.values())
        for key, name in names.items():
            if len(counts := new[key]) > 1 and key not in whole:
                warnings.warn(
                    f"{' and '.join(map(repr, sorted(counts)))} are taken as one class. To keep "
                    "them apart, pass `exact_labels=True`.",
                    stacklevel=2,
                )
            if is_boolean and key in ("false", "true"):
                self.classes[key] = key == "true"
            elif are_integers and key not in whole:
                raise InputError(
                    f"Column {self.name!r} has the label {name!r} among whole numbers. Mend it, "
                    f"or pass {_setting([name])}."
                )
            else:
                self.classes[key] = int(key) if are_integers else _ESCAPE.sub("", name)


def _by_case(counts: Counter[str]) -> Counter[str]:
    cases = Counter[str]()
    for text, count in counts.items():
        cases[_ESCAPE.sub("", unicodedata.normalize("NFKC", text)).removesuffix(".")] += count
    return cases


def _choice(word: str, marks: Sequence[str] = ()) -> str:
    marks = [mark for mark in marks if mark]
    return (
        f"Pass {_setting([*marks, word])} if that means unlabeled, or {_setting(marks or [''])} if "
        "it is a class."
    )


def _setting(texts: Sequence[str]) -> str:
    return f"`unlabeled={json.dumps(texts, ensure_ascii=False)}`"


def label_text(cells: Cells) -> Cells:
    if pa.types.is_floating(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is empty
    return to_text(cells)
