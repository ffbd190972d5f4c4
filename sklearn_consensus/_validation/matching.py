"""Match sample ids, member names, labels and column headings: by name, or not at all.

The rules are those of "Matching" in the manual. They either decide or raise an error that
names the fix, and never warn.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom

from .labels import ABSENT, are_codes, count_values, is_null, is_text, preview, renumber
from .tables import are_row_numbers, find_blank_ids, pandas_index

# Around a name, these are left by files and by language models.
_PADDING = " \"'`\ufeff\u200b\0"
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
# What people type for no answer, and what a gap becomes when it is turned into text.
_MARKS = re.compile(r"#?n[./]?a|<na>|nan|none|null|[-?.\u2013\u2014]+")
_WORD = re.compile(r"(?<![^\W_])-\d+|\d+|[A-Z][a-z]+(?=[A-Z])|[a-z]+(?=[A-Z])|[^\W\d_]+")
_PROBABILITY_WORDS = re.compile(r"\b(p|pr|prob\w*|pred\w*|score|class|label|is|of)\b")
# How seldom chance may make a right order of the classes look wrong.
_FALSE_ALARMS = 1e-3


@lru_cache(maxsize=16)  # One name is normalised several times in a row.
def _trim(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    return spaced.strip(_PADDING).removesuffix(".").strip(_PADDING) or spaced


def _normalise(text: str) -> str:
    return _trim(text).casefold()


def as_number(name: Any) -> Any:
    """Return the number or truth value that a name is or spells, or else None."""
    if not isinstance(name, str):
        return name if isinstance(name, Real) else None
    text = _normalise(name)
    if not _DECIMAL.fullmatch(text):
        return {"true": True, "false": False}.get(text)
    if text.lstrip("+-").isdecimal():
        return int(text)
    return int(number) if (number := float(text)).is_integer() else number


class NameIndex:
    """Distinct names, a list or a pandas index, among which others are looked up.

    An exact match wins. Otherwise two texts match if they are equal apart from spaces,
    quotes, a final full stop, case and Unicode form, and a number matches a text that
    spells it. If two of the names here match each other, only exact matches count.
    """

    def __init__(self, names: Any) -> None:
        self.names = names
        # Both tables are filled when first needed, since most names are equal as given.
        self._exact: dict[Any, int] = {}
        self._inexact: dict[Any, list[int]] = {}
        self._n_normalised = 0
        self._holds_variants = False

    def extend(self, names: Any) -> None:
        """Add an array or an index of new names to an array or an index."""
        if hasattr(self.names, "get_indexer"):
            self.names = self.names.append(self.names[:0].union(names, sort=False))
        else:
            self.names = np.concatenate([self.names.astype(object), names])

    def _find_exact(self, names: Any) -> np.ndarray:
        if hasattr(self.names, "get_indexer"):
            return self.names.get_indexer(names)
        start = len(self._exact)
        self._exact.update((name, i) for i, name in enumerate(self.names[start:], start))
        return np.array([self._exact.get(name, ABSENT) for name in names], np.intp)

    def holds_variants(self) -> bool:
        """Whether two of the names would match each other."""
        start, self._n_normalised = self._n_normalised, len(self.names)
        for i, name in enumerate(self.names[start:], start):
            self._holds_variants |= bool(self._candidates(name))
            # Enter it under each key by which another spelling would look it up.
            if isinstance(name, str):
                self._inexact.setdefault(_normalise(name), []).append(i)
            if (number := as_number(name)) is not None:
                kind = "text" if isinstance(name, str) else "number"
                self._inexact.setdefault((kind, number), []).append(i)
        return self._holds_variants

    def _candidates(self, name: Any) -> list[int]:
        number, positions = as_number(name), self._inexact
        if not isinstance(name, str):
            return positions.get(("text", number), [])
        return positions.get(_normalise(name), []) + positions.get(("number", number), [])

    def find_first_variants(self) -> np.ndarray:
        """Return for each name the position of the first one that it matches."""
        if not self.holds_variants():
            return np.arange(len(self.names))
        return np.array(
            [min([i, *self._candidates(n)]) for i, n in enumerate(self.names)]
        )

    def find(self, names: Any, distinct: bool = False) -> np.ndarray:
        """Return the position of each of ``names``, or ABSENT.

        ``distinct`` names stand for different things, as one file's ids do.
        """
        found = self._find_exact(names)
        left = np.flatnonzero(found == ABSENT)
        if not len(left) or all(_holds_numbers(own) for own in (self.names, names)):
            return found
        exact_only, listed, inexact = self.holds_variants(), list(names), {}
        for i in left:
            if len(fits := self._candidates(listed[i])) > 1:
                raise ValueError(
                    f"{listed[i]!r} could be any of "
                    f"{preview([self.names[j] for j in fits])}. Spell it exactly as one."
                )
            if fits:
                inexact[i] = fits[0]
        if inexact and not (
            exact_only or (distinct and NameIndex(listed).holds_variants())
        ):
            found[list(inexact)] = list(inexact.values())
        return found


def _holds_numbers(names: Any) -> bool:
    return getattr(getattr(names, "dtype", None), "kind", "O") in "biufmM"


def find_missing(
    labels: Sequence[Any], missing: Collection[Any], classes: Sequence[Any] = ()
) -> np.ndarray:
    """Return which labels are no answer: blank text, and the ``missing`` values."""
    marks = [NameIndex([mark]) for mark in missing if not is_null(mark)]
    stated, found = set(classes), np.zeros(len(labels), bool)
    for i, label in enumerate(labels):
        if any(label == mark.names[0] for mark in marks):
            found[i] = True
        elif label not in stated:
            marked = any(mark.find([label])[0] != ABSENT for mark in marks)
            if marked and NameIndex(classes).find([label])[0] != ABSENT:
                raise ValueError(
                    f"{label!r} could be one of the classes {preview(classes)}, or of "
                    f"the missing_values {preview(list(missing))}. Spell it exactly as "
                    "one."
                )
            found[i] = marked or (
                isinstance(label, str) and not label.strip().strip("\ufeff\u200b")
            )
    return found


def refuse_marks(labels: Collection[Any], who: str, beside: Collection[Any] = ()) -> None:
    """Refuse labels that may be classes or marks for no answer."""
    numbers = [as_number(label) for label in [*labels, *beside]]
    # -1 is a class beside 1 alone, and on a scale that goes lower.
    signed = set(numbers) <= {-1, 1} or any(n is not None and n < -1 for n in numbers)
    marks = [
        label
        for label in labels
        if (isinstance(label, str) and _MARKS.fullmatch(_normalise(label)))
        or (as_number(label) == -1 and not signed)
    ]
    if marks:
        raise ValueError(
            f"{who} holds {preview(marks)}, which could be a class or a mark for no "
            f"answer. If it means no answer, pass missing_values={marks!r}. If it is a "
            "class, list all classes in classes=."
        )


def find_labels(
    labels: Sequence[Any], classes: Sequence[Any], stated: bool
) -> np.ndarray:
    """Return each label's position among the classes, or ABSENT.

    The classes are ``stated`` if the user or a model listed them.
    """
    found = NameIndex(classes).find(labels)
    for label, k in zip(labels, found, strict=True) if not stated else ():
        if k != ABSENT and label != classes[k]:
            _refuse_ambiguous_forms([label, classes[k]])
    return found


def spell_labels(
    labels: Sequence[Any],
    counts: Sequence[int] | np.ndarray,
    known: Sequence[Any] = (),
    stated: bool = False,
) -> list[Any]:
    """Return each label as ``known`` spells it, or else in its most frequent form."""
    found = find_labels(labels, known, stated)
    spelled = [known[k] if k != ABSENT else None for k in found]
    groups = defaultdict(list)
    for i in np.flatnonzero(found == ABSENT).tolist():
        label, number = labels[i], as_number(labels[i])
        text = _normalise(label) if isinstance(label, str) else label
        groups[text if number is None else number].append(i)
    for group in groups.values():
        if len(group) > 1:
            _refuse_ambiguous_forms([labels[i] for i in group])
        usual = min(
            group, key=lambda i: (-counts[i], len(str(labels[i])), repr(labels[i]))
        )
        for i in group:
            spelled[i] = labels[usual]
    if any(as_number(label) is None for label in spelled):
        return spelled
    # Numbers and texts that spell numbers take one type: that of the known classes.
    kinds = {isinstance(label, str) for label in spelled}
    if kinds == {True, False}:
        return list(map(str if is_text(known) else as_number, spelled))
    return spelled


def _refuse_ambiguous_forms(forms: list[Any]) -> None:
    """Refuse "a" beside "A", and "1.1" beside "1.10". Either may be two classes."""
    if not all(isinstance(form, str) for form in forms):
        return
    trimmed = {_trim(form) for form in forms}
    letters = len(trimmed) > 1 and min(map(len, trimmed)) == 1
    if letters or len(set(map(_normalise, forms))) > 1:
        raise ValueError(
            f"The labels {preview(forms)} could be one class or several. Spell them "
            "alike, or list all classes in classes=."
        )


def match_headings(headings: Sequence[Any], known: Sequence[Any]) -> list[Any] | None:
    """Return the class that each heading names, or None if they do not name ``known``.

    A prefix or suffix that all headings share is removed if need be. Either all headings
    must then be known, or all that is known must be among them.
    """
    texts, index = [str(heading).strip() for heading in headings], NameIndex(known)
    shared = _count_shared(texts), _count_shared([text[::-1] for text in texts])
    most_start, most_end = shared if len(texts) > 1 else (0, 0)
    readings = [
        [text[start : len(text) - end] for text in texts]
        for start in range(most_start + 1)
        for end in range(most_end + 1)
    ]
    for names in [list(headings), *readings[1:]]:
        found = index.find(names, distinct=True)
        if 0 < len(set(found.tolist()) - {ABSENT}) == min(len(names), len(known)):
            pairs = zip(names, found, strict=True)
            spelled = [known[k] if k != ABSENT else name for name, k in pairs]
            numbers = list(map(as_number, spelled))
            return spelled if is_text(known) or None in numbers else numbers
    return None


def _count_shared(texts: list[str]) -> int:
    """Return the length of the start that all texts have in common."""
    equal = [len(set(letters)) == 1 for letters in zip(*texts, strict=False)]
    return [*equal, False].index(False)


def find_lone_column(heading: Any, classes: Sequence[Any], source: str) -> int | None:
    """Return which of two classes a heading such as "p_cat" names, if any."""
    if heading is None:
        return None
    words = _words(heading)
    # "not spam" is tried before "spam".
    for k in sorted(range(2), key=lambda k: -len(_words(classes[k]))):
        own = _words(classes[k])
        if own not in words and heading != classes[k]:
            continue
        rest = words.replace(own, " ", 1)
        # pandas calls a column without a name 0, or 1 beside an index.
        default = not rest.strip() and as_number(heading) in (0, 1)
        if not default and not _PROBABILITY_WORDS.sub("", rest).strip():
            return k
        # The end of "model_0" or "model_a" is no class.
        if k == 0 and (
            default or len(own.strip()) > 1 or _PROBABILITY_WORDS.search(rest)
        ):
            raise ValueError(
                f"{source} is one column named {heading!r}, which could be the "
                f"probability of {classes[0]!r} or of {classes[1]!r}. Name it "
                f"'p_{classes[0]}' or 'p_{classes[1]}', or give each class a column."
            )
        return None
    return None


def _words(name: Any) -> str:
    number = as_number(name)
    text = str(name if number is None else number)
    return f" {_normalise(' '.join(_WORD.findall(text)) or text)} "


def match_codes(own: Sequence[Any], other: Sequence[Any]) -> list[Any] | None:
    """Return what ``own`` means if one side is the codes of the other's sorted labels.

    ``LabelEncoder`` makes such codes, and stacking and ``cross_val_predict`` pass y so.
    """
    if len(own) != len(other) or are_codes(own) == are_codes(other):
        return None
    meaning = dict(zip(sorted(own), sorted(other), strict=True))
    return [meaning[label] for label in own]


def list_readings(
    own: Sequence[Any], target: Sequence[Any], headings: bool = False
) -> tuple[list[list[Any]], bool]:
    """Return what ``own`` classes may mean in y, and whether that rests on their order.

    Classes that are the ``headings`` of columns may share a prefix or a suffix.
    """
    found = NameIndex(target).find(own, distinct=True)
    by_name = [target[k] if k != ABSENT else c for c, k in zip(own, found, strict=True)]
    if headings and (found == ABSENT).all():
        by_name = match_headings(own, target) or by_name
    by_code = match_codes(own, target)
    if by_code is None or by_code == by_name:
        return [by_name], False
    if set(by_name) == set(target):  # As text, "10" sorts before "2".
        return [by_name, by_code], True
    if is_text(own):  # X may spell "Yes" and "no" what the encoder saw in one case.
        places = {label: k for k, label in enumerate(sorted(own, key=_normalise))}
        if (by_key := [places[label] for label in own]) != by_code:
            return [by_code, by_key], True
    # Codes beside other numbers are taken at their word, and checked all the same.
    return [by_name if are_codes(own) and not is_text(target) else by_code], True


def choose_reading(
    readings: list[list[Any]], probas: np.ndarray, y: np.ndarray, who: str, fix: str
) -> list[Any]:
    """Return the reading of the columns that fits the labelled rows best, or refuse.

    ``probas`` is (n_rows, n_columns), with NaN for no answer, and ``y`` holds labels.
    """
    answered = ~np.isnan(probas[:, 0])
    probas, y = probas[answered], y[answered]
    votes = probas.argmax(axis=1)
    reading = max(readings, key=lambda own: np.sum(np.array(own, object)[votes] == y))
    labels = list(dict.fromkeys([*reading, *y.tolist()]))
    padded = np.pad(probas, [(0, 0), (0, len(labels) - len(reading))])
    better = _find_better_order(padded, NameIndex(labels).find(y.tolist()))
    if better is not None:
        moved = [k for k in range(len(reading)) if better[k] != k]
        changes = [f"{labels[k]!r} is more likely {labels[better[k]]!r}" for k in moved]
        raise ValueError(
            f"{who} would be read by order, as {preview(sorted(reading))}. But y shows "
            f"that what is read as {', and '.join(changes[:5])}. {fix}"
        )
    return reading


def _find_better_order(probas: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return a class for each column, if that is clearly right more often than now."""
    votes, n_classes = probas.argmax(axis=1), probas.shape[1]
    given, true = np.unique(votes), np.unique(y)
    seen = np.union1d(given, true)
    hits = np.eye(len(seen)) / 2  # Other things being equal, a column keeps its class.
    np.add.at(hits, (seen.searchsorted(votes), seen.searchsorted(y)), 1)
    order = np.arange(n_classes)
    order[seen] = seen[linear_sum_assignment(hits, maximize=True)[1]]

    # A sign test, which allows for all the orders that this is the best of.
    gained, lost = (order[votes] == y) & (votes != y), (order[votes] != y) & (votes == y)
    n_orders = math.perm(len(seen), np.count_nonzero(order != np.arange(n_classes)))
    log_chance = binom.logcdf(lost.sum(), gained.sum() + lost.sum(), 0.5)
    if log_chance + math.log(n_orders) > math.log(_FALSE_ALARMS):
        return None
    # A member that favours a rare class is often wrong without being mixed up. So the
    # true class must also get more probability, when all classes count alike.
    rows = np.arange(len(y))
    gain = probas[rows, order.argsort()[y]] - probas[rows, y]
    sizes = np.bincount(y).clip(1)
    means = np.bincount(y, gain) / sizes
    variance = np.sum(np.bincount(y, (gain - means[y]) ** 2) / sizes**2)
    return order if means.sum() > 2 * math.sqrt(variance) + 1e-9 else None


def find_rows(ids: Any, values: Any, name: str = "y") -> np.ndarray | None:
    """Return the row of a pandas Series for each of X's ``ids``, or ABSENT.

    None means that the two go together by position.
    """
    own = pandas_index(values)
    if ids is None or own is None or own.equals(ids) or list(own) == list(ids):
        return None
    advice = (
        f"To match them by id, pass {name}.reindex(X.index). If the rows are in the same "
        f"order, pass {name}.to_numpy()."
    )
    # A spreadsheet leaves rows with neither an id nor a value.
    rows = np.flatnonzero(~(find_blank_ids(own) & np.asarray(values.isna())))
    own = own[rows]
    found = NameIndex(own.unique()).find(ids, distinct=True)
    n_shared, same_length = len(np.unique(found[found != ABSENT])), len(own) == len(ids)
    # Cut into folds, pandas' row numbers are just integers without a name.
    nameless = any(_holds_numbers(i) and not getattr(i, "name", None) for i in (own, ids))
    if not n_shared and nameless and same_length:
        return None
    if n_shared and (are_row_numbers(own) or (same_length and are_row_numbers(ids))):
        raise ValueError(
            f"The indexes of X and {name} differ, and one holds pandas' default row "
            f"numbers, which may or may not be the samples' ids. {advice}"
        )
    if n_shared < len(own):
        raise ValueError(
            f"Only {n_shared} of the {len(own)} ids in the index of {name} are distinct "
            f"ids of X. {advice} Do so before any cross-validation, which cuts by "
            "position."
        )
    return renumber(found, rows)


def order_by_member(
    values: Any, entries: Sequence[str], kept: Sequence[str], name: str
) -> list[Any] | None:
    """Return a dict's or a Series' values for the ``kept`` members among ``entries``.

    None means that ``values`` has no names.
    """
    index = pandas_index(values)
    if index is None and not isinstance(values, Mapping):
        return None
    keys: Iterable[Any] = values if index is None else index
    found = NameIndex(entries).find(list(keys), distinct=True)
    if index is not None and _holds_numbers(index):
        whole = sorted(found.tolist()) == list(range(len(entries)))
        if (found == ABSENT).all() or (are_row_numbers(index) and not whole):
            return None
    by_member = {
        entries[m]: value
        for m, (_, value) in zip(found, values.items(), strict=True)
        if m != ABSENT
    }
    problems = {
        "name no member": [
            key for key, m in zip(keys, found, strict=True) if m == ABSENT
        ],
        "have no value": [member for member in kept if member not in by_member],
        "are repeated": [
            entries[m]
            for m in np.flatnonzero(count_values(found, len(entries)) > 1).tolist()
        ],
    }
    if wrong := [f"{preview(names)} {text}" for text, names in problems.items() if names]:
        raise ValueError(
            f"{name} is read by name, but {', and '.join(wrong)}. Give one value for "
            f"each of {preview(kept)}."
        )
    return [by_member[member] for member in kept]
