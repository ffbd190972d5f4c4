"""scikit-learn's trees send NaN left or right. Their converters always send it right."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier


def tree_converters() -> dict[type, Callable[..., None]]:
    """Return converters that skl2onnx also uses inside bagging, voting and the like."""
    from skl2onnx.operator_converters import decision_tree, random_forest

    tree = partial(_convert, decision_tree.convert_sklearn_decision_tree_classifier)
    forest = partial(_convert, random_forest.convert_sklearn_random_forest_classifier)
    return {
        DecisionTreeClassifier: tree,
        ExtraTreeClassifier: tree,
        RandomForestClassifier: forest,
        ExtraTreesClassifier: forest,
    }


def _convert(
    plain: Callable[..., None], scope: Any, operator: Any, container: Any
) -> None:
    model, start = operator.raw_operator, len(container.nodes)
    plain(scope, operator, container)
    left = [
        tree.tree_.missing_go_to_left for tree in getattr(model, "estimators_", [model])
    ]
    for node in container.nodes[start:]:
        if node.op_type == "TreeEnsembleClassifier":
            lists = {attribute.name: attribute.ints for attribute in node.attribute}
            places = zip(lists["nodes_treeids"], lists["nodes_nodeids"], strict=True)
            routes = [int(left[tree][i]) for tree, i in places]
            lists["nodes_missing_value_tracks_true"][:] = routes
