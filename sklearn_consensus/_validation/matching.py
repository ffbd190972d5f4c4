"""Match sample ids, member names, labels and column headings: by name, or not at all.

The rules are those of "Matching" in the manual. They either decide or raise an error that
names the fix, and never warn.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from .labels import ABSENT, count_values, is_null, is_text, preview, renumber
from .tables import SortedIds, are_row_numbers, find_blank_ids, id_values, pandas_index

# Around a name, these are left by files and by language models.
_PADDING = " \"'`\ufeff\u200b\0"
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_WHOLE_NUMBER = re.compile(r"([-+]?\d+)\.0+")
# What people type for no answer, and what a gap becomes when it is turned into text.
_MARKS = re.compile(r"#?n[./]?a|<na>|nan|none|null|[-?.\u2013\u2014]+")
_WORD = re.compile(r"(?<![^\W_])-\d+|\d+|[A-Z][a-z]+(?=[A-Z])|[a-z]+(?=[A-Z])|[^\W\d_]+")
_PROBABILITY_WORDS = re.compile(r"\b(p|pr|prob\w*|pred\w*|score|class|label|is|of)\b")


@lru_cache(maxsize=16)  # One name is normalised several times in a row.
def _trim(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    trimmed = spaced.strip(_PADDING).removesuffix(".").strip(_PADDING) or spaced
    # A column with gaps is saved with "18.0" for 18.
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(trimmed)) else trimmed


def normalise(text: str) -> str:
    return _trim(text).casefold()


def as_number(name: Any) -> Any:
    """Return the number or truth value that a name is or spells, or else None."""
    if not isinstance(name, str):
        return name if isinstance(name, Real) else None
    text = normalise(name)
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
                self._inexact.setdefault(normalise(name), []).append(i)
            if (number := as_number(name)) is not None:
                kind = "text" if isinstance(name, str) else "number"
                self._inexact.setdefault((kind, number), []).append(i)
        return self._holds_variants

    def _candidates(self, name: Any) -> list[int]:
        number, positions = as_number(name), self._inexact
        if not isinstance(name, str):
            return positions.get(("text", number), [])
        return positions.get(normalise(name), []) + positions.get(("number", number), [])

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
        if not len(left) or all(_holds_numbers(side) for side in (self.names, names)):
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
        if (isinstance(label, str) and _MARKS.fullmatch(normalise(label)))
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
        text = normalise(label) if isinstance(label, str) else label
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
    if letters or len(set(map(normalise, forms))) > 1:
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
        of_class = _words(classes[k])
        if of_class not in words and heading != classes[k]:
            continue
        rest = words.replace(of_class, " ", 1)
        # pandas calls a column without a name 0, or 1 beside an index.
        default = not rest.strip() and as_number(heading) in (0, 1)
        if not default and not _PROBABILITY_WORDS.sub("", rest).strip():
            return k
        # The end of "model_0" or "model_a" is no class.
        if k == 0 and (
            default or len(of_class.strip()) > 1 or _PROBABILITY_WORDS.search(rest)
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
    return f" {normalise(' '.join(_WORD.findall(text)) or text)} "


def find_rows(ids: Any, values: Any, name: str = "y") -> np.ndarray | None:
    """Return the row of a pandas Series or a dict for each of X's ``ids``, or ABSENT.

    None means that the two go together by position.
    """
    if isinstance(values, Mapping):
        return _find_keys(id_values(ids), list(values), name)
    if ids is None or values is None:
        return None
    were_sorted = isinstance(ids, SortedIds)
    ids, index = id_values(ids), pandas_index(values)
    if index is not None and (index.equals(ids) or list(index) == list(ids)):
        return None
    rows = None if index is None else _find_in_series(ids, values, name)
    if rows is None and were_sorted:
        raise ValueError(
            f"from_long sorted the samples by id, as {preview(ids[:3])}, and {name} has "
            f"no ids to match them by. Pass {name} as a Series indexed by id, or as a "
            "dict from id to value. If it is in the order of outputs.index already, pass "
            "outputs[:] in place of outputs."
        )
    return rows


def _find_keys(ids: Any, keys: list[Any], name: str) -> np.ndarray:
    if ids is None:
        raise ValueError(
            f"{name} is a dict, but X has no ids to match its keys to. Pass {name} as a "
            "list in the order of the rows, with None where there is no label."
        )
    found = NameIndex(keys).find(ids, distinct=True)
    if unmatched := [
        keys[k] for k in np.flatnonzero(count_values(found, len(keys)) == 0)
    ]:
        raise ValueError(
            f"{name} has the keys {preview(unmatched)}, which are not among the ids of "
            f"X, such as {preview(ids[:3])}. Correct those keys, or leave them out."
        )
    return found


def _find_in_series(ids: Any, values: Any, name: str) -> np.ndarray | None:
    """As `find_rows`, for a Series whose index is not equal to ``ids``."""
    # A spreadsheet leaves rows with neither an id nor a value.
    rows = np.flatnonzero(~(find_blank_ids(values.index) & np.asarray(values.isna())))
    index = values.index[rows]
    found = NameIndex(index.unique()).find(ids, distinct=True)
    n_shared, same_length = len(np.unique(found[found != ABSENT])), len(index) == len(ids)
    if not n_shared and same_length and any(map(_may_be_row_numbers, (index, ids))):
        return None
    by_position = f"If their rows are in the same order, pass {name}.to_numpy()."
    is_default = are_row_numbers(index) or (same_length and are_row_numbers(ids))
    if (n_shared and is_default) or (n_shared < len(index) and _may_be_row_numbers(ids)):
        raise ValueError(
            f"The indexes of X and {name} differ, and one may hold just pandas' row "
            f"numbers, which need not be the samples' ids. {by_position} Otherwise index "
            "both by the samples' ids, as with set_index('id'). If the numbers are those "
            "ids, say so with rename_axis('id')."
        )
    if n_shared < len(index):
        advice = (
            f"To keep those, pass {name}.reindex(X.index), and do so before any "
            "cross-validation, which cuts by position."
            if n_shared
            else f"X has {preview(ids[:3])}. Index both by the samples' ids."
        )
        raise ValueError(
            f"Only {n_shared} of the {len(index)} ids in the index of {name} are "
            f"distinct ids of X. {advice} {by_position}"
        )
    return renumber(found, rows)


def _may_be_row_numbers(ids: Any) -> bool:
    """Once they are shuffled or cut, row numbers are just integers without a name."""
    return _holds_numbers(ids) and getattr(ids, "names", None) == [None]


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
