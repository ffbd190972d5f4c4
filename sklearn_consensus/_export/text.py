"""Vectorisers of text. skl2onnx counts the terms, and their weights are written here."""

import sys
from typing import Any

from sklearn.feature_extraction.text import (
    CountVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)

from .graph import Tensor


def counter_of(model: CountVectorizer) -> CountVectorizer:
    counter = CountVectorizer()
    counter.set_params(**{name: getattr(model, name) for name in counter.get_params()})
    counter.vocabulary_ = model.vocabulary_
    return counter


def text_options(model: CountVectorizer) -> dict[str, str]:
    # By default the graph wants en_US.UTF-8, which most containers lack.
    options = {"locale": "C.UTF-8"} if sys.platform == "linux" else {}
    # By default it takes single letters for words, and cuts a word at an accent.
    if (
        model.analyzer == "word"
        and model.token_pattern == CountVectorizer().token_pattern
    ):
        options["tokenexp"] = r"[\pL\pN_]{2,}"
    return options


def weigh_terms(model: Any, counts: Tensor) -> Tensor:
    """The converter would take log(1 + count) for ``sublinear_tf``."""
    if not isinstance(model, TfidfVectorizer | TfidfTransformer):
        return counts
    if model.sublinear_tf:
        counts = counts.equals(0.0).where(0.0, counts.log() + 1.0)
    if model.use_idf:
        counts = counts * model.idf_.astype(float)
    if model.norm is None:
        return counts
    length = counts.op("ReduceL1" if model.norm == "l1" else "ReduceL2", [1])
    return counts / length.equals(0.0).where(1.0, length)
