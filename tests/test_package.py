"""The public API, and the rules of the layout."""

import ast
import dataclasses
import inspect
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_consensus

from .stored import make_estimators, make_values

ROOT = Path(sklearn_consensus.__file__).parent
# A package may import only from lower layers.
LAYERS = {
    "_core": 0,
    "_validation": 1,
    "_probability": 2,
    "_rank": 2,
    "_base": 2,
    "_outputs": 3,
    "_members": 4,
    "_combiners": 4,
    "_held_out": 5,
    "_ensemble": 6,
    "_cascade": 7,
    "_decision": 7,
    "_rejection": 8,
    "_evaluation": 8,
    "_plot": 9,
    "_export": 9,
    "_leaderboard": 10,
    "_migrations": 11,
}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def describe_api():
    for name in sorted(sklearn_consensus.__all__):
        item = getattr(sklearn_consensus, name)
        yield f"{name}{signature(item)}"
        owners = [
            c for c in getattr(item, "__mro__", ()) if c.__module__.startswith(ROOT.name)
        ]
        for member in sorted({key for owner in owners for key in vars(owner)}):
            # scikit-learn generates the set_*_request methods.
            if not member.startswith("_") and not member.endswith("_request"):
                value = getattr(item, member)
                yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def test_public_api_is_the_snapshot():
    """Lines may be added to the snapshot. Changing one breaks users' programs."""
    expected = (Path(__file__).parent / "public_api.txt").read_text().splitlines()
    assert list(describe_api()) == expected
    public = {name for name in vars(sklearn_consensus) if not name.startswith("_")}
    assert public == set(sklearn_consensus.__all__)


def unlisted_names(instance):
    """The reference shows the docstrings of a class and of all its public methods."""
    kind = type(instance)
    pages = [k.__doc__ for k in kind.__mro__ if k.__name__ in sklearn_consensus.__all__]
    listed = "\n".join(map(inspect.cleandoc, pages))
    return [
        name
        for name in dir(instance)
        if not name.startswith("_")
        and not re.search(rf"^(\w+, )*{name}(, \w+)* : ", listed, re.MULTILINE)
        and not (callable(method := getattr(kind, name, None)) and inspect.getdoc(method))
    ]


def test_every_name_without_an_underscore_is_in_the_manual():
    instances = [*make_estimators().values(), *make_values().values()]
    found = {f"{type(i).__name__}.{n}" for i in instances for n in unlisted_names(i)}
    assert found == set()


def test_results_are_frozen():
    for result in (
        sklearn_consensus.fuse([[[1]]]),
        sklearn_consensus.yayambo([[[1]]]),
        sklearn_consensus.rank_consensus([[[1]]]),
    ):
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.winner = None


def imports():
    """Yield (subpackage, dotted name) for every import below the top level."""
    for path in ROOT.glob("*/**/*.py"):
        folders = path.relative_to(ROOT.parent).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((folders[1], alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name(
                    "." * node.level + (node.module or ""), ".".join(folders)
                )
                yield from ((folders[1], f"{module}.{a.name}") for a in node.names)


def test_imports_run_one_way():
    internal = {
        (home, name.split(".")[1])
        for home, name in imports()
        if name.startswith(ROOT.name)
    }
    assert ("_combiners", "_rank") in internal
    assert [(a, b) for a, b in internal if a != b and LAYERS[b] >= LAYERS[a]] == []


def private_accesses(source):
    """Yield each ``other._name`` in a file whose own classes have no such attribute."""
    nodes = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Attribute)]
    allowed = {
        "_replace",
        "_asdict",
        "_getframe",
        "_sk_visual_block_",
    }  # other libraries'
    # A twin is a method's copy of self.
    allowed |= {n.attr for n in nodes if ast.unparse(n.value) in ("self", "cls", "twin")}
    for node in nodes:
        private = re.fullmatch("_[a-z].*", node.attr) and node.attr not in allowed
        if private and ast.unparse(node.value) != "super()":
            yield ast.unparse(node)


def test_private_attributes_stay_in_their_file():
    accessor = "class A:\n  def f(self): self._x = 1\ndef g(a): return a._x + a._y"
    assert list(private_accesses(accessor)) == ["a._y"]
    found = {
        path.name: list(private_accesses(path.read_text())) for path in ROOT.rglob("*.py")
    }
    assert {name: accesses for name, accesses in found.items() if accesses} == {}


def test_only_public_names_of_other_libraries():
    private = {
        name.rpartition(".")[2]
        for _, name in imports()
        if "._" in name and not name.startswith(ROOT.name)
    }
    assert private == {"_safe_indexing"}


def test_heavy_libraries_are_imported_on_use():
    code = "import sys, sklearn_consensus; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "matplotlib", "networkx", "onnx"} & set(loaded)


def test_the_default_ensemble_needs_no_numba():
    code = """
import sys
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn_consensus import ConsensusClassifier
X, y = load_iris(return_X_y=True)
clf = ConsensusClassifier([GaussianNB(), SVC()]).fit(X, y)
clf.predict(X), clf.predict_proba(X), clf.predict_confidence(X), clf.transform(X)
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
