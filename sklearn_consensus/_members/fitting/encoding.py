"""Fit a member that takes only the codes 0..K-1, and keep what its settings mean.

Only the innermost classifier gets codes. Scorers, samplers and searches around it see
the user's labels, so nothing in them can name the wrong class.
"""

import inspect
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from ..._base.nesting import is_estimator, tags_of
from ..._base.state import Versioned
from ..._validation.labels import are_codes, is_text, preview, to_positions
from ..cloning import clone_model, replace_innermost
from ..libraries import (
    CLASS_COUNTS,
    LABELS_ALONE,
    MISREADS_NUMBERS,
    PAIRS_OF_X_AND_Y,
    for_two_classes,
    is_calibrator,
    known_classes,
    refuses_labels,
)

# A model, and the labels that its codes stand for if it was fitted on codes.
Trained = tuple[Any, np.ndarray | None]
Params = Mapping[str, Any]

_ABOUT_CLASSES = re.compile("(^|_)(labels?|class(es)?|constant|positive|target)($|_)")


class CodesRefusedError(ValueError):
    """A setting would mean another class, or none, if y were codes."""


def decode(codes: Any, labels: np.ndarray | None) -> np.ndarray:
    """Return the labels of codes. None stands for a model that was fitted on labels."""
    return np.asarray(codes) if labels is None else labels[np.asarray(codes, np.intp)]


def encode_if_needed(model: Any, labels: np.ndarray) -> Any:
    """Wrap the parts of a model that are known to take nothing but codes."""
    if are_codes(labels):
        return model
    return replace_innermost(
        model, lambda part: LabelEncodedClassifier(part) if refuses_labels(part) else part
    )


def fit_on_labels(model: Any, X: Any, y: np.ndarray, params: Params) -> Trained:
    """Fit a clone on the labels. If that fails, give codes to as little as will do."""
    labels = np.unique(y)
    if len(labels) == 2:
        model = replace_innermost(model, for_two_classes)
    try:
        fitted = _fit(model, X, y, params)
    except Exception as error:
        if isinstance(error, MemoryError) or (are_codes(labels) and y.dtype == np.int64):
            raise
        refusal = error
    else:
        reported = known_classes(fitted)
        # Some networks take any numbers as targets, and still call their outputs codes.
        if (
            reported is None
            or are_codes(labels)
            or list(reported) != list(range(len(labels)))
        ):
            return _unwrap(fitted)
        refusal = ValueError(f"It took y for codes, but y holds {preview(labels)}.")
    try:
        return _fit_on_codes(model, X, y, params, refusal)
    except CodesRefusedError:
        raise
    except Exception as error:
        if _raised_at(error) == _raised_at(refusal):
            raise refusal from None  # Codes changed nothing, and it speaks of the labels.
        error.add_note(f"This was on the codes 0..K-1. On the labels: {refusal}")
        raise


def _raised_at(error: Exception) -> list[tuple[Any, int]]:
    """Return the line that raised it, if it was raised."""
    steps = traceback.walk_tb(error.__traceback__)
    return [(frame.f_code, line) for frame, line in steps][-1:]


def _fit(model: Any, X: Any, y: np.ndarray, params: Params) -> Any:
    if not are_codes(labels := np.unique(y)):
        model = _encode_silent_parts(model, labels)
    fitted = clone_model(model)
    fitted.fit(X, y, **params)
    return fitted


def _encode_silent_parts(model: Any, labels: np.ndarray) -> Any:
    """Wrap the parts that need codes, where no error would come out to say so."""
    settings = [(key.rpartition("__")[2], value) for key, value in _settings("", model)]
    methods = [
        value for key, value in settings if key == "method" and isinstance(value, str)
    ]
    if MISREADS_NUMBERS in methods and not is_text(labels):
        if is_calibrator(model) and model.method == MISREADS_NUMBERS:
            raise ValueError(f"method={MISREADS_NUMBERS!r} takes numbers in y for codes.")
        model = _wrap_inner(model, is_calibrator)
    # A search gives a candidate that raises the score NaN, and picks another.
    if any(key == "error_score" for key, _ in settings):
        model = _wrap_inner(model, lambda m: refuses_labels(m) and _is_classifier(m))
    return model


def _fit_on_codes(
    model: Any, X: Any, y: np.ndarray, params: Params, refusal: Exception
) -> Trained:
    labels = np.unique(y)
    if not are_codes(labels):
        if (wrapped := _wrap_inner(model, _is_classifier)) is not model:
            try:
                return _unwrap(_fit(wrapped, X, y, params))
            except CodesRefusedError:
                raise
            except Exception as error:  # A step other than the classifier wants codes.
                refusal = error
        if name := _setting_that_names_a_class(model, X, y, params):
            raise CodesRefusedError(
                f"{type(model).__name__} cannot be fitted on the labels {preview(labels)}"
                f" ({type(refusal).__name__}: {refusal}), and on the codes 0..K-1 its "
                f"{name} would mean another class. If the labels caused that error, "
                f"check {name} against them, or encode y yourself and write {name} for "
                "the codes."
            ) from refusal
    encoded = {key: _encode_param(key, value, labels) for key, value in params.items()}
    return _fit(model, X, to_positions(y, labels), encoded), labels


def _is_classifier(model: Any) -> bool:
    tags = tags_of(model)
    is_classifier = tags is not None and tags.estimator_type == "classifier"
    return is_classifier or hasattr(model, "predict_proba")


def _wrap_inner(model: Any, wanted: Callable[[Any], bool]) -> Any:
    """Let the innermost ``wanted`` parts take any labels, but not the model itself."""
    return replace_innermost(
        model,
        lambda part: (
            LabelEncodedClassifier(part) if part is not model and wanted(part) else part
        ),
    )


def _unwrap(model: Any) -> Trained:
    """A pipeline only passes its last step's output on, so it needs no wrapper."""
    if isinstance(model, LabelEncodedClassifier):
        return model.estimator_, model.encoded_labels_
    if not isinstance(model, Pipeline):
        return model, None
    name, last = model.steps[-1]
    last, encoded = _unwrap(last)
    model.steps[-1] = name, last
    return model, encoded


def _encode_param(key: str, value: Any, labels: np.ndarray) -> Any:
    """Give the labels in a validation set the same codes as y."""

    def encode_known(y: Any) -> np.ndarray:
        given = np.asarray(y)
        if unknown := set(given.ravel().tolist()) - set(labels.tolist()):
            raise CodesRefusedError(
                f"{key} holds the labels {preview(sorted(unknown))}, which the training "
                "rows lack. Give it labels from y, and not their codes."
            )
        return to_positions(given, labels)

    def encode_pair(pair: Any) -> Any:
        return type(pair)([pair[0], encode_known(pair[1]), *pair[2:]])

    name = key.rpartition("__")[2]
    if value is None or name not in (*PAIRS_OF_X_AND_Y, *LABELS_ALONE):
        return value
    if name in LABELS_ALONE:
        return (
            tuple(map(encode_known, value))
            if isinstance(value, tuple)
            else encode_known(value)
        )
    several = all(isinstance(pair, list | tuple) for pair in value)
    return [encode_pair(pair) for pair in value] if several else encode_pair(value)


def _settings(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield a setting, and every one inside it."""
    yield name, value
    if is_estimator(value):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _settings(f"{name}__{key}" if name else str(key), inner)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _settings(name, item)


def _setting_that_names_a_class(
    model: Any, X: Any, y: np.ndarray, params: Params
) -> str | None:
    labels = np.unique(y).tolist()
    code = {label: k for k, label in enumerate(labels)}

    def shifts(value: Any) -> bool:
        """Whether it is a label or a code, and not both for one class."""
        if isinstance(value, list | tuple | set | np.ndarray):
            return any(map(shifts, value))
        plain = np.isscalar(value) and not isinstance(value, bool | np.bool_)
        return (
            plain
            and (value in code or value in code.values())
            and code.get(value) != value
        )

    given = {k: v for k, v in params.items() if isinstance(v, Mapping)}
    for name, value in [*_settings("", model), *_settings("", given)]:
        last = name.rpartition("__")[2]
        if isinstance(value, Mapping):
            named = shifts(list(value))
        elif last in CLASS_COUNTS or last.endswith(("weight", "weights", "prior")):
            named = False
        else:
            named = bool(_ABOUT_CLASSES.search(last)) and shifts(value)
        if named or _scores_one_class(last, value, code.get(1, 1) != 1):
            return name

    # Whatever its name, a setting is the cause if the labels are taken without it.
    defaults = {
        p.name: p.default for p in inspect.signature(type(model)).parameters.values()
    }
    for name, value in model.get_params(deep=False).items():
        default = defaults.get(name, inspect.Parameter.empty)
        if (
            default is not inspect.Parameter.empty
            and default is not value
            and shifts(value)
        ):
            try:
                plain = _fit(
                    clone_model(model).set_params(**{name: default}), X, y, params
                )
            except Exception:
                continue
            if list(plain.classes_) == labels:
                return str(name)
    return None


def _scores_one_class(name: str, value: Any, one_shifts: bool) -> bool:
    """Whether ``value`` is a metric or scorer that singles out a class that shifts."""
    if isinstance(value, str):
        if "scor" not in name or value not in get_scorer_names():
            return False
        value = get_scorer(value)
    if not callable(value) or isinstance(value, type):
        return False
    text = repr(value)
    if re.search(r"\b(pos_label|labels)=(?!None)", text):
        return True
    # By default these metrics take the label 1 for the positive class.
    binary = re.search(
        r"\b(f1|fbeta|precision|average_precision|recall|jaccard)_score", text
    )
    averaged = re.search(r"average='?(macro|micro|weighted)", text)
    is_users_code = inspect.isfunction(value) and not value.__module__.startswith(
        "sklearn."
    )
    unknown = is_users_code and ("scor" in name or "metric" in name)
    return one_shifts and (unknown or (bool(binary) and not averaged))


class LabelEncodedClassifier(Versioned):
    """A classifier that takes only the labels 0 to K-1, made to take any.

    An ensemble puts this around a model such as XGBoost inside a search or another
    wrapper, so you may meet it in ``estimators_``. It has the parameters and the fitted
    attributes of the model, and your labels in ``classes_`` and ``predict``.

    Parameters
    ----------
    estimator : classifier
        The model.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone.
    classes_ : ndarray of shape (n_classes,)
        The labels of y.
    encoded_labels_ : ndarray of shape (n_classes,), or None
        The label of each of the clone's classes, or None if it needed no encoding.
    wrapped : classifier
        The ``estimator`` as it was given. The name leaves that one to the model.

    See Also
    --------
    ConsensusClassifier : An ensemble, which uses this where it is needed.
    """

    def __init__(self, estimator: Any) -> None:
        self.wrapped = estimator

    def __repr__(self) -> str:
        return f"LabelEncodedClassifier({self.wrapped!r})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the model's parameters."""
        return self.wrapped.get_params(deep=deep)

    def set_params(self, **params: Any) -> Self:
        """Set the model's parameters."""
        self.wrapped.set_params(**params)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit a clone of the model, on encoded labels if it needs them."""
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        fitted, encoded = fit_on_labels(self.wrapped, X, np.asarray(y).ravel(), params)
        self.estimator_, self.encoded_labels_ = fitted, encoded
        self.classes_ = decode(fitted.classes_, encoded)
        return self

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Return the model's predictions, as labels of y."""
        return decode(self.estimator_.predict(X, **params), self.encoded_labels_).ravel()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def get_metadata_routing(self) -> Any:
        """Return the model's requests for metadata."""
        return get_routing_for_object(self.wrapped)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "wrapped" not in vars(self):
            raise AttributeError(name)
        return getattr(vars(self).get("estimator_", self.wrapped), name)

    def __sklearn_clone__(self) -> "LabelEncodedClassifier":
        return LabelEncodedClassifier(clone_model(self.wrapped))

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.wrapped)
