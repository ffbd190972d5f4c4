"""One plain transformer or classifier through skl2onnx, and its converters' habits."""

import copy
import math
import re
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import sklearn
from numpy.typing import DTypeLike
from onnx import NodeProto, helper
from sklearn.base import is_classifier
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import (
    CountVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.preprocessing import (
    MaxAbsScaler,
    Normalizer,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC, NuSVC

from .boosters import BOOSTERS, library_of, with_xgboost_gaps
from .data import Data, Matrix
from .graph import OPSETS, Tensor, start_session
from .missing_text import respell_missing_text
from .refusals import check_faithful, refusal, refuse_stop_words_in_ngrams
from .tables import TEXT
from .text import counter_of, text_options, weigh_terms
from .trees import tree_converters

# ONNX's trees and support vectors hold float32. For the rest, float64 is tried first.
_SINGLE_PRECISION = ("sklearn.tree", "sklearn.ensemble", "sklearn.svm")
# Later, StandardScaler rounds its constants for a float32 X, as its converter does.
_SCALES_IN_FLOAT64 = sklearn.__version__.startswith(("1.6.", "1.7."))


def _convert(
    model: Any, data: Data, floats: Sequence[DTypeLike], options: dict[str, Any], who: str
) -> list[tuple[Tensor, np.dtype]]:
    """Embed the model for the first type of number that onnxruntime can run it on."""
    from skl2onnx import convert_sklearn
    from skl2onnx.algebra.type_helper import guess_initial_types

    name = type(model).__name__
    # These converters do not heed the option.
    deaf = library_of(model) == "lightgbm" or isinstance(model, SVC | NuSVC)
    raw = deaf and options.pop("raw_scores", False)
    # Encoders of categories may take nothing but integers.
    whole = all(dtype.kind in "biuO" for dtype in data.dtypes)
    for number in [*floats, *[np.int64] * whole]:
        matrices = data.matrices(number)
        types = [
            (
                f"input{i}",
                guess_initial_types(np.empty((1, m.width), m.dtype), None)[0][1],
            )
            for i, m in enumerate(matrices)
        ]
        try:
            with warnings.catch_warnings():
                # The converters read attributes that scikit-learn deprecates.
                warnings.simplefilter("ignore", FutureWarning)
                warnings.simplefilter("ignore", DeprecationWarning)
                part = convert_sklearn(
                    model,
                    name,
                    types,
                    target_opset=OPSETS,
                    options={id(model): options},
                    custom_conversion_functions=tree_converters(),
                )
            session = start_session(part)
            if is_classifier(model):
                _try_out(session, data, number)
        except Exception as error:
            if number in floats:
                failure = error
            continue
        for node in part.graph.node if raw else ():
            _keep_raw_scores(node)
        inputs = [matrix.tensor for matrix in matrices]
        outputs = inputs[0].graph.embed(part, inputs, who)
        kinds = (output.type.tensor_type.elem_type for output in part.graph.output)
        dtypes = map(helper.tensor_dtype_to_np_dtype, kinds)
        return list(zip(outputs, dtypes, strict=True))
    raise refusal(who, _explain(failure, name)) from failure


def _try_out(session: Any, data: Data, number: DTypeLike) -> None:
    """Some classifiers' graphs load, and then fail or lose the rows."""
    rows = data.first_rows(5).astype(number)
    if len(session.run(None, {"input0": rows})[1]) != len(rows):
        raise ValueError("its graph does not give an answer for each row.")


def _keep_raw_scores(node: NodeProto) -> None:
    for attribute in list(node.attribute):
        if attribute.name in ("post_transform", "prob_a", "prob_b"):
            node.attribute.remove(attribute)


def _explain(error: Exception, name: str) -> str:
    from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator

    lacking = re.search(r"<class '[\w.<>]*?(\w+)'>", str(error))
    if lacking and isinstance(
        error, MissingConverter | MissingShapeCalculator | KeyError
    ):
        place = "" if lacking[1] == name else f" inside {name}"
        return (
            f"skl2onnx has no converter for {lacking[1]}{place}. Use another model, or "
            "give it one with skl2onnx.update_registered_converter."
        )
    reason = str(error).partition("\n")[0][:600]
    return f"the converter of {name} failed with {type(error).__name__}: {reason}"


def convert_transformer(model: Any, data: Data, transformed: Any, who: str) -> Data:
    """Work in Python's precision, or a tree may see a value across its threshold."""
    width = np.shape(transformed)[1]
    if is_classifier(model):
        raise refusal(
            who,
            f"skl2onnx converts {type(model).__name__} only as a last step. Use "
            "another transformer.",
        )
    if type(model) in (CountVectorizer, TfidfVectorizer):
        refuse_stop_words_in_ngrams(model, who)
        counter, options = counter_of(model), text_options(model)
        counts, _ = _convert(counter, data, [np.float32], options, who)[0]
        terms = weigh_terms(model, counts.op("Flatten", axis=1).cast())
        return Data.of(transformed, [Matrix(terms, np.dtype(float), width)])
    if type(model) is TfidfTransformer:
        (matrix,) = data.matrices(float)
        terms = weigh_terms(model, matrix.tensor)
        return Data.of(transformed, [matrix._replace(tensor=terms)])
    single = all(dtype == np.float32 for dtype in data.dtypes)
    if type(model) is StandardScaler and single and _SCALES_IN_FLOAT64:
        return Data.of(transformed, [_scale_in_float64(model, data)])
    floats = [np.float32] if single else [np.float64, np.float32]
    if type(model) is Normalizer and model.norm == "max":  # Its converter keeps signs.
        (matrix,) = data.matrices(floats[0])
        top = matrix.tensor.op("Abs").max(1, keepdims=True)
        scaled = (top > matrix.dtype.type(0)).where(matrix.tensor / top, matrix.tensor)
        return Data.of(transformed, [matrix._replace(tensor=scaled)])
    # By default it multiplies by the inverse, which rounds differently.
    options = {"div": "div"} if type(model) is StandardScaler else {}
    data = respell_missing_text(model, data)
    if type(model) is SimpleImputer:  # Its converter knows a gap as text or as a float.
        missing = model.missing_values
        missing = str(missing) if TEXT in data.dtypes else _as_float(missing)
        model = copy.copy(model).set_params(missing_values=missing)
    distances = isinstance(model, KMeans | MiniBatchKMeans)  # They follow the labels.
    tensor, dtype = _convert(model, data, floats, options, who)[int(distances)]
    if type(model) is MaxAbsScaler and getattr(model, "clip", False):
        tensor = tensor.op("Clip", dtype.type(-1), dtype.type(1))
    if type(model) is PowerTransformer:  # Its converter turns NaN into a number.
        given = data.matrices(dtype)[0].tensor
        tensor = given.op("IsNaN").where(given, tensor)
    # An imputer's converter leaves out the columns of add_indicator.
    flags = _missing_flags(model, data, who)
    width -= sum(matrix.width for matrix in flags)
    return Data.of(
        transformed, [Matrix(tensor.op("Flatten", axis=1), dtype, width), *flags]
    )


def _as_float(missing: Any) -> float:
    return float(missing) if isinstance(missing, Real) else math.nan


def _missing_flags(model: Any, data: Data, who: str) -> list[Matrix]:
    indicator = getattr(model, "indicator_", None)
    if indicator is None or not len(indicator.features_):
        return []
    if TEXT in data.dtypes:
        raise refusal(who, "add_indicator is exported only for numbers. Turn it off.")
    (matrix,) = data.matrices(float)
    values = matrix.tensor.take(indicator.features_, 1)
    missing = _as_float(model.missing_values)
    flags = values.op("IsNaN") if math.isnan(missing) else values.equals(missing)
    return [Matrix(flags, np.dtype(bool), len(indicator.features_))]


def _scale_in_float64(scaler: StandardScaler, data: Data) -> Matrix:
    (matrix,) = data.matrices(np.float32)
    tensor = matrix.tensor
    if scaler.with_mean:
        tensor = (tensor.cast() - scaler.mean_.astype(float)).cast(np.float32)
    if scaler.with_std:
        tensor = (tensor.cast() / scaler.scale_.astype(float)).cast(np.float32)
    return matrix._replace(tensor=tensor)


def method_behind_predict(model: Any) -> str | None:
    """Return the method whose largest column is the model's ``predict``, if any.

    Several converters get the label wrong, so it is read only where it has to be.
    """
    # Support vector machines hold a vote of their own among pairs of classes.
    by_pairs = isinstance(model, SVC | NuSVC) and not model.break_ties
    if by_pairs or library_of(model) not in ("sklearn", *BOOSTERS):
        return None
    methods = ["predict_proba", "decision_function"]
    if isinstance(model, SGDClassifier | SVC | NuSVC):  # Their probabilities can differ.
        methods.reverse()
    return next((method for method in methods if hasattr(model, method)), None)


def needs_float32(classifier: Any) -> bool:
    return type(classifier).__module__.startswith((*_SINGLE_PRECISION, *BOOSTERS))


def convert_classifier(model: Any, data: Data, method: str, who: str) -> Tensor:
    """Return a float64 column for each class or, for "predict", a class's position."""
    check_faithful(model, data, who)
    binary = len(model.classes_) == 2
    # This converter takes the softmax of (-d, d), where the model takes that of (0, d).
    from_scores = type(model) is LinearDiscriminantAnalysis and binary
    options: dict[str, Any] = {} if type(model) is LinearSVC else {"zipmap": False}
    if from_scores or (method == "decision_function" and hasattr(model, "predict_proba")):
        options["raw_scores"] = True
        if isinstance(model, SVC | NuSVC) and not binary:
            raise refusal(
                who,
                "with probability=True and over two classes, the converter gives no "
                "decision_function. Fit it without probability=True.",
            )
    floats = [np.float32] if needs_float32(model) else [np.float64, np.float32]
    if library_of(model) == "xgboost":
        data = with_xgboost_gaps(data, model.missing)
    (label, _), (table, _), *_ = _convert(_convertible(model), data, floats, options, who)
    if method == "predict":
        return _positions(label.op("Reshape", [-1]), np.asarray(model.classes_).tolist())

    table = table.cast().op("Flatten", axis=1)
    if binary and (from_scores or method == "decision_function"):
        first = isinstance(model, SVC | NuSVC)
        table = as_two_scores(table.take([0 if first else -1], 1))
    if method == "decision_function":
        return table
    if from_scores or getattr(model, "objective", None) == "multi:softmax":
        return table.softmax()
    if isinstance(model, RandomForestClassifier | ExtraTreesClassifier):
        return _as_shares(table, len(model.estimators_))
    return table


def as_two_scores(second: Tensor) -> Tensor:
    return second.op("Pad", [0, 1, 0, 0])


def _as_shares(probas: Tensor, n_trees: int) -> Tensor:
    """Make whole numbers of trees exact again, so that Python's ties are the graph's."""
    trees = probas * float(n_trees)
    whole = trees.op("Round")
    # Adding up n shares in float32 is off by at most n / 2**24 of their sum.
    near = (trees - whole).op("Abs") <= whole * min(n_trees * 2.0**-24, 1e-5)
    return near.where(whole / float(n_trees), probas)


def _positions(label: Tensor, classes: list[Any]) -> Tensor:
    text = isinstance(classes[0], str)
    keys = {"keys_strings": classes} if text else {"keys_int64s": list(map(int, classes))}
    positions = list(range(len(classes)))
    return label.op("LabelEncoder", domain="ai.onnx.ml", values_int64s=positions, **keys)


def _convertible(model: Any) -> Any:
    """Return a copy without the settings that trip a converter and change no answer."""
    if isinstance(model, VotingClassifier):
        weights = None if model.weights is None else np.array(model.weights, float)
        return copy.copy(model).set_params(flatten_transform=False, weights=weights)
    if isinstance(model, OneVsOneClassifier):  # It takes no text. Only scores are read.
        model = copy.copy(model)
        model.classes_ = np.arange(len(model.classes_))
    if library_of(model) == "xgboost":
        model = copy.deepcopy(model)
        model.missing, model.get_booster().feature_names = np.nan, None
    return model
