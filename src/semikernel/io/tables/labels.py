"""The target column of a file as classes."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Literal, NoReturn

import numpy as np
import pyarrow as pa

from semikernel.cells import MAYBE_UNLABELED, UNLABELED_MARKS, Cells, distinct, to_text
from semikernel.core.errors import InputError
from semikernel.core.types import Array

MAX_CLASSES = 1000
#: Labels that are typed where the class is not known yet.
_PLACEHOLDER = re.compile(
    r"(?i)(un|not[ _-]?(yet[ _-])?|to[ _-]?be[ _-])"
    r"(known|label+ed|classified|categori[sz]ed|assigned|reviewed|sorted|tagged|annotated|set)"
    r"|no[ _-]?label|to[ _-]?(do|label|review)|tb[acd]|unk|n\.a|\\n|[?._]+"
    r"|[(<\[](none|blank|empty|null|missing|unknown|unlabel+ed|not set|no label)[)>\]]"
)
#: These do the same, but are a class too often to be doubted unless they fill most rows.
_SENTINEL = re.compile(r"(?i)-(1|9+|100)|pending|missing|un(defined|decided|checked)|--+")
#: Nobody means different classes by Yes and yes.
_TRUTHS = {"y", "n", "yes", "no", "true", "false", "ok"}
#: Placeholders in more than the first share of the rows may be standing in for gaps. So may any
#: label in the second share, if gaps are expected and there are none.
_PLACEHOLDER_SHARE, _DOMINANT_SHARE = 0.5, 0.8
#: A spelling that is this much rarer than another of the same word is a slip.
_STRAY_SHARE = 0.2
#: The apostrophe that keeps text from being a formula.
_ESCAPE = re.compile(r"^'(?=[=+@-])")
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})([.,]\d+)?(e[+-]?\d\d?)?")
#: Labeling tools export a list for each row, and pandas writes one with single quotes.
_ITEM = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SHORT_LIST = re.compile(rf"\s*\[\s*({_ITEM}|-?\d+|)\s*\]\s*")
_LONG_LIST = re.compile(rf"\s*\[\s*({_ITEM})([,\s]+({_ITEM}))+\s*\]\s*")


class LabelReader:
    """Turn the cells of a target column into labels, with None where a row is unlabeled.

    Cells that differ only in case, spaces or a number's spelling are one class, named by the most
    common of them, unless case may be what tells two classes apart. Names become integers if
    the first ones are all written as such. A list of one label is that label, and an empty list
    is an empty cell.

    Parameters
    ----------
    name
        The column, for messages.
    unlabeled
        The texts that mean unlabeled, besides an empty cell. By default "?" does, and words such
        as "NA" do in a column without other gaps.
    exact
        Whether case, a final full stop and the spelling of a number tell classes apart. Then any
        numbers are classes, and so is a list of several labels.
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
        self.exact = exact or len({_loose_key(str(label)) for label in classes}) < len(classes)
        self.is_told = bool(unlabeled)
        self.gaps = {"", *map(self.key, unlabeled or UNLABELED_MARKS)}
        self.classes = {self.key(str(label)): label for label in classes}
        self._known = set(self.classes)
        #: How often each spelling has occurred so far, by key.
        self.spellings = {key: Counter([str(label)]) for key, label in self.classes.items()}

    def key(self, text: str) -> str:
        """What all spellings of a class share."""
        text = _out_of_list(text)
        return _plain(text, "NFC") if self.exact else _loose_key(text)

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
            texts = [_out_of_list(text or "") for text in values.to_pylist()]
            self._refuse_several_labels(texts)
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
        if not self.is_told and self._share(*(keys := self._placeholders())) > _PLACEHOLDER_SHARE:
            self._refuse_placeholders(keys)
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
        if words := [key for key in self.classes if _PLACEHOLDER.fullmatch(key)]:
            self._refuse_placeholders(words)
        if self._share(largest := max(self.spellings, key=self._count)) >= _DOMINANT_SHARE:
            self._refuse_placeholders([largest])

    def _placeholders(self) -> list[str]:
        """The labels so far that are often written for "no label", unless a model has them."""
        keys = [key for key in self.spellings if key not in self.gaps and key not in self._known]
        if self.spellings.keys() - self.gaps <= {"-1", "1"}:  # the usual names of two classes
            return []
        return [key for key in keys if _PLACEHOLDER.fullmatch(key) or _SENTINEL.fullmatch(key)]

    def _share(self, *keys: str) -> float:
        """The share of the rows so far that have one of these keys."""
        n_rows = sum(map(self._count, self.spellings))
        return sum(map(self._count, keys)) / max(n_rows, 1)

    def _count(self, key: str) -> int:
        return self.spellings[key].total()

    def _usual(self, key: str) -> str:
        return self.spellings[key].most_common(1)[0][0]

    def _refuse_placeholders(self, keys: list[str]) -> NoReturn:
        words = [*map(self._usual, keys)]
        marks = [self._usual(key) for key in self.spellings if key in self.gaps]
        raise InputError(
            f"In {self.name!r}, {self._share(*keys):.0%} of the rows say "
            f"{' or '.join(map(repr, words))}. {_choice(words, marks)}"
        )

    def _refuse_several_labels(self, texts: list[str]) -> None:
        for text in filter(_LONG_LIST.fullmatch, texts):
            if not self.exact and self.key(text) not in self.classes:
                raise InputError(
                    f"Column {self.name!r} has several labels in a row, as in {text[:60]}, and a "
                    "row can have only one class. Keep one of them, or pass `exact_labels=True` to "
                    "make each such list a class of its own."
                )

    def _decide_gap_words(self, spellings: dict[str, Counter[str]]) -> None:
        """A word such as NA marks the unlabeled rows only if nothing else does."""
        keys = sorted(spellings.keys() - self.gaps - self.classes.keys())
        words = [key for key in keys if key.casefold() in MAYBE_UNLABELED]
        others = [self._usual(key) for key in self.spellings.keys() - self.gaps - set(words)]
        marks = [key for key in ("", "?") if key in self.spellings]
        for key in words:
            word = self._usual(key)
            if word == "-" and "+" in others:
                continue
            if marks:
                mark = repr(marks[0]) if marks[0] else "empty cells"
                raise InputError(
                    f"Column {self.name!r} has both {mark} and {word!r}. {_choice([word], marks)}"
                )
            codes = [other for other in others if re.fullmatch("[A-Z][A-Za-z]", other)]
            if key.casefold() == "na" and len(codes) > len(others) / 2 and self._share(key) <= 0.5:
                raise InputError(
                    f"Column {self.name!r} has {word!r} beside {min(codes)!r}. {_choice([word])}"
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
        if len(numbers) > 0.9 * n_classes and not self.exact:
            rarely_repeats = n_classes > n_labels / 2
            if all(number.is_integer() for number in numbers):
                is_spread = n_classes > 20 and np.ptp(numbers) > 2 * n_classes
                is_continuous = is_spread and rarely_repeats
            else:
                is_continuous = n_classes > 20 or (n_classes > 5 and rarely_repeats)
        if is_continuous:
            raise InputError(
                f"Column {self.name!r} looks continuous: it has {n_classes:,} different numbers. "
                "semikernel predicts classes, so group them into ranges or choose another column. "
                "If they are codes of classes, pass `exact_labels=True`."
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
            # Programs write 250 as 250.0, but 250.0 and 250.00 may be two codes.
            counts = new[key]
            if len(counts.keys() - {key} if key in whole else counts) > 1:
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


def one_spelling(text: str) -> str:
    """The same text for all spellings that differ in spaces or as 7 and 7.0 do. Case stays."""
    text = _plain(text, "NFKC")
    if _NUMBER.fullmatch(text):
        return re.sub(r"^\+|[.,](00?|0{4,})$", "", text)  # 1,000 is not 1
    return text


def _loose_key(text: str) -> str:
    return re.sub(r"(?<=\w)\.$", "", one_spelling(text).casefold())


def _plain(text: str, form: Literal["NFC", "NFKC"]) -> str:
    return _ESCAPE.sub("", " ".join(unicodedata.normalize(form, text).split()))


def _out_of_list(text: str) -> str:
    """The label in a list of one, and "" for an empty list. Any other text is itself."""
    if not (found := _SHORT_LIST.fullmatch(text)):
        return text
    try:
        return str(ast.literal_eval(found[1])) if found[1] else ""
    except (SyntaxError, ValueError):
        return text


def _by_case(counts: Counter[str]) -> Counter[str]:
    cases = Counter[str]()
    for text, count in counts.items():
        cases[_ESCAPE.sub("", unicodedata.normalize("NFKC", text)).removesuffix(".")] += count
    return cases


def _choice(words: Sequence[str], marks: Sequence[str] = ()) -> str:
    """Both settings that decide about `words`. The `marks` mean unlabeled under either."""
    marks = [mark for mark in marks if mark]
    as_gaps, as_classes = _setting([*marks, *words]), _setting(marks or [""])
    return f"Pass {as_gaps} if that means unlabeled, or {as_classes} if it is a class."


def _setting(texts: Sequence[str]) -> str:
    return f"`unlabeled={json.dumps(texts, ensure_ascii=False)}`"


def label_text(cells: Cells) -> Cells:
    """The cells of a target as text."""
    if pa.types.is_floating(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is empty
    return to_text(cells)
