"""Check classes that were inferred from answers, by comparing their sources.

Each member is a source, and so is y. Stating ``classes`` ends these checks.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from .._validation.labels import ABSENT, count_values, preview, renumber
from .._validation.matching import as_number, normalise
from .arrays import OutputArrays
from .label_tables import IGNORE_HINT

# A stray is a class that only one source gives. Strays are refused if they are over this
# share of a source's answers, and at least this many of them.
_STRAY_SHARE, _FEWEST_STRAY_ANSWERS = 0.05, 10
# They are also refused if they outnumber the other classes, except in a toy table.
_FEWEST_STRAY_CLASSES = 3

# A spelling means something if the sources agree on it by this many standard errors more
# than chance, and by this share of the most that they could.
_STANDARD_ERRORS, _LEAST_AGREEMENT = 3.0, 0.1


def _are_many(n_strays: Any, n_answers: Any) -> Any:
    return (n_strays >= _FEWEST_STRAY_ANSWERS) & (n_strays > _STRAY_SHARE * n_answers)


def refuse_strays(outputs: OutputArrays, y: np.ndarray | None) -> None:
    """Refuse classes that only one source gives, if they would change what is learned."""
    counts = outputs.count_answers()
    if y is not None:
        counts = vstack([counts, csr_array([count_values(y, outputs.shape[2])])], "csr")
    n_sources = np.bincount(counts.indices, minlength=outputs.shape[2])
    is_stray, n_answers = n_sources == 1, counts.sum(axis=1)
    if np.count_nonzero(n_answers) < 2:
        return
    n_strays = counts @ is_stray.astype(int)
    at_fault = _are_many(n_strays, n_answers)
    if not at_fault.any():
        if is_stray.sum() < max(_FEWEST_STRAY_CLASSES, np.sum(n_sources > 1) + 1):
            return
        at_fault = n_strays > 0

    source = int(np.argmax(n_strays * at_fault))
    given = counts[[source]].toarray()[0] * is_stray
    strays = outputs.classes[np.argsort(-given, kind="stable")[: np.count_nonzero(given)]]
    if source == len(outputs.members):
        raise _strays_in_y(strays.tolist(), outputs.classes[~is_stray])
    raise ValueError(
        f"Only member {outputs.members[source]!r} gives {preview(strays)}, in "
        f"{n_strays[source]} of its {n_answers[source]} answers. The labels that several "
        f"members or y share are {preview(outputs.classes[n_sources > 1])}. If it has "
        "other names for the classes, or counts them from another number, give it the "
        "others' labels. If it is a column of ids or remarks, drop it. If those are no "
        f"answers, list them in missing_values. {IGNORE_HINT} If they are classes, list "
        "all classes in classes=."
    )


def refuse_new_labels(
    y: np.ndarray, is_new: np.ndarray, labels: Sequence[Any], classes: Sequence[Any]
) -> None:
    """Refuse a y that often has other labels than the ``classes`` of X.

    ``y`` holds positions among ``labels``, and ``is_new`` marks those samples.
    """
    if _are_many(is_new.sum(), np.sum(y != ABSENT)):
        raise _strays_in_y([labels[k] for k in np.unique(y[is_new])], classes)


def _strays_in_y(strays: list[Any], shared: Any) -> ValueError:
    return ValueError(
        f"y holds {preview(strays)}, which no member gives. The other classes are "
        f"{preview(shared)}. If that means no label, pass "
        f"missing_values={preview(strays)}. If the members have another name for it, "
        "give both the same one. If it is a class, list all classes in classes=."
    )


def refuse_meaningful_spellings(
    labels: Sequence[Any],
    answers: np.ndarray,
    cells: tuple[np.ndarray, ...] | None = None,
) -> None:
    """Refuse to merge spellings, such as AA and Aa, if the sources agree on their use.

    ``answers`` holds positions among ``labels``, or ABSENT. It is a table with a row for
    each source, or else flat, and then ``cells`` has each answer's source and sample.
    """
    if not (texts := _find_spellings(labels)):
        return
    text_of, spelling_of = np.full((2, len(labels)), ABSENT)
    for t, spellings in enumerate(texts):
        for k, positions in enumerate(spellings.values()):
            text_of[positions], spelling_of[positions] = t, k
    if cells is None:  # A source with one spelling of each text shows nothing.
        given = (text_of[count_values(row, len(labels)) > 0] for row in answers)
        answers = answers[[count_values(t, len(texts)).max() > 1 for t in given]]
    doubtful = renumber(answers, text_of) != ABSENT
    sources, rows = doubtful.nonzero() if cells is None else (c[doubtful] for c in cells)
    answers = answers[doubtful]
    ends = np.bincount(text_of[answers], minlength=len(texts)).cumsum()
    by_text = np.split(text_of[answers].argsort(), ends[:-1])
    for spellings, part in zip(texts, by_text, strict=True):
        # Three spellings of the only class need no test, which few samples would fail.
        is_only_class = len(spellings) > 2 and (text_of == 0).all()
        if is_only_class or _agree_beyond_chance(
            spelling_of[answers[part]], sources[part], rows[part]
        ):
            raise ValueError(
                f"The labels {preview(list(spellings))} differ only in spelling, but "
                "they are used like different classes. List all classes in classes=: "
                "each of these if they differ, and only one if they mean the same."
            )


def _find_spellings(labels: Sequence[Any]) -> list[dict[str, list[int]]]:
    """Return, for each text that has several spellings, the labels that use each.

    Spaces, a final full stop and the way to write a number never tell classes apart.
    """
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for k, label in enumerate(labels):
        if isinstance(label, str) and as_number(label) is None:
            found[normalise(label)][" ".join(label.split()).removesuffix(".")].append(k)
    return [spellings for spellings in found.values() if len(spellings) > 1]


def _agree_beyond_chance(
    spelling: np.ndarray, sources: np.ndarray, rows: np.ndarray
) -> bool:
    """Test whether different sources' spellings of one sample are correlated."""
    # A source that repeats itself on a sample counts once.
    cells = rows.astype(np.int64) * (sources.max(initial=0) + 1) + sources
    once = np.unique(cells, return_index=True)[1]
    spelling, sources, rows = spelling[once], sources[once], rows[once]
    _, rows, n_answers = np.unique(rows, return_inverse=True, return_counts=True)
    products, most = np.zeros(len(n_answers)), 0.0
    for k in np.unique(spelling):
        # Each source is compared with its usual spelling, so that a habit adds nothing.
        usual = np.bincount(sources, spelling == k) / np.bincount(sources).clip(1)
        surprise = (spelling == k) - usual[sources]
        squares = np.bincount(rows, surprise**2)
        products += np.bincount(rows, surprise) ** 2 - squares  # over pairs of sources
        most += float((n_answers - 1) @ squares)
    # The 1 stands for a coincidence that rare slips of typing have not produced yet.
    error = np.sqrt(products @ products + 1)
    return products.sum() > max(_STANDARD_ERRORS * error, _LEAST_AGREEMENT * most)
