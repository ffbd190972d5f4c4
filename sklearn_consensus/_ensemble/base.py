"""The machine behind every ensemble: X -> pool -> outputs -> combiner -> answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import validate_data

from .._base.answers import GivesLabels
from .._base.state import State
from .._combiners.driving import (
    ask,
    needs_outputs,
    needs_votes,
    prepare,
    takes_copies,
    train,
    votes_only,
    weights_of,
    with_weights,
)
from .._core.blocks import gather
from .._core.docs import shared_docs
from .._members.calling import Wiring, warn_if_reordered
from .._members.finite import check_finite
from .._members.kinds import check_members, inherit_tags, is_dropped, is_fitted
from .._members.leaks import refuse_leaks
from .._members.nesting import thaw
from .._members.params import route
from .._members.pool import NO_GAPS, Gaps, Pool
from .._members.progress import show_blocks
from .._members.rows import read_target
from .._members.splitting import check_cv_option, first_tests, make_splits
from .._members.training import Trainer
from .._members.wiring import agreed_features, picks_columns
from .._outputs.labels import stated_order
from .._outputs.outputs import MemberOutputs, wrap
from .._outputs.stack import Stack
from .._validation.arrays import pandas_index
from .._validation.options import check_flag, check_n_jobs, check_weights
from .composition import Composition
from .routing import make_router, shows_sample_weight

# The members' outputs on rows that they were not trained on, and those rows of X.
HeldOut = tuple[Stack, np.ndarray]


def _first_occurrences(stack: Stack, rows: np.ndarray) -> HeldOut:
    first = np.sort(first_tests(rows))
    return stack if len(first) == len(rows) else stack.take(rows=first), rows[first]


class Ensemble(GivesLabels, ClassifierMixin, TransformerMixin, Composition, ABC):
    """A subclass is a constructor, and says which combiner its parameters stand for."""

    cv: Any
    memory: Any
    n_jobs: int | None
    verbose: bool

    # Requested by default, so that a Pipeline passes it on when only members ask for it.
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    @abstractmethod
    def _combiner(self) -> Any:
        """Return the combiner to be fitted."""

    def _fitted_combiner(self) -> Any:
        return self.combiner_

    def _gaps(self) -> Gaps:
        return NO_GAPS

    def _title(self) -> str | None:
        return type(self).__name__ if self.verbose else None

    @shows_sample_weight
    def fit(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit clones of the unfitted members, and then the combiner or the weights.

        Parameters
        ----------
        X : object, default=None
            Training data, passed to the members untouched. Not needed if all members
            are fitted and there is nothing to learn.
        y : array-like of shape (n_samples,), default=None
            Labels. Needed for unfitted members, and to learn from labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts in what is learned. It also goes to every unfitted member or, with
            metadata routing, to those that request it.
        **fit_params : dict
            ``name__param`` goes to the ``fit`` of member ``name``, and is cut with the
            folds if it has a value for each row. ``groups`` goes to ``cv``. Anything
            else needs metadata routing.

        Returns
        -------
        self : object
            The fitted ensemble.
        """
        self._fit(X, y, sample_weight, fit_params)
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, fit_params: dict[str, Any]
    ) -> HeldOut | None:
        for stale in ("_pool", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        check_n_jobs(self.n_jobs)
        check_cv_option(self.cv)
        prefit, entries = check_flag(self.prefit, "prefit"), self._pairs()
        members = check_members(self.estimators, prefit, self.get_params(deep=False))
        gaps, title = self._gaps(), self._title()
        names, kept = [name for name, _ in entries], [name for name, _ in members]
        combiner = prepare(self._combiner(), names, kept, y is not None)
        trainer = Trainer(
            members, prefit, gaps, self.memory, self.n_jobs, title, votes_only(combiner)
        )
        learning = needs_outputs(combiner)
        labels = self._check_data(X, y, learning)
        routes, split_params = route(
            self.get_metadata_routing,
            entries,
            trainer.unfitted,
            {"sample_weight": sample_weight, **fit_params},
        )

        pool = trainer.fit(X, labels, routes, stated_order(y))
        columns = None if labels is None else pool.classes.searchsorted(labels)
        stack = Stack.without_rows(pool.classes, kept)
        counts: Any = None
        if learning:
            splits = []
            if trainer.unfitted and labels is not None:
                splits = make_splits(self.cv, X, labels, split_params)
            stack, rows = trainer.held_out(
                pool, X, labels, routes, splits, needs_votes(combiner)
            )
            single = _first_occurrences(stack, rows)
            if not takes_copies(combiner):
                stack, rows = single
            if sample_weight is not None:
                n_samples = len(rows if labels is None else labels)
                counts = check_weights(
                    sample_weight, n_samples, "sample_weight", "sample"
                )
                counts = counts[rows]
            if columns is not None:
                refuse_leaks(*single, X, columns, trainer.unfitted)
                columns = columns[rows]
        elif pool.gaps != NO_GAPS and columns is not None:
            counts = sample_weight  # They count in the class shares.
        self.combiner_ = train(combiner, stack, columns, counts)

        self.classes_ = pool.classes
        fitted = dict(zip(kept, pool.models, strict=True))
        self.named_estimators_ = Bunch(**{n: fitted.get(n, "drop") for n in names})
        self._settle_features(X, pool)
        self._pool = pool
        return single if learning else None

    def _check_data(self, X: Any, y: Any, learning: bool) -> np.ndarray | None:
        if (unfitted := self._unfitted()) and (X is None or y is None):
            hint = "Pass X and y"
            if all(is_fitted(member) for _, member in unfitted):
                hint += ", or prefit=True to use the fitted members as they are"
            problem = (
                "X to be passed, but X is None"
                if X is None
                else "y to be passed, but the target y is None"
            )
            raise ValueError(
                f"Fitting member {unfitted[0][0]!r} requires {problem}. {hint}."
            )
        if X is None and learning:
            raise ValueError(
                "How to combine the members is learned from data. Pass fit an X that "
                "the members were not trained on."
            )
        labels = None if y is None else read_target(y, X)
        if X is not None and not isinstance(X, Mapping):
            validate_data(self, X, skip_check_array=True)
        return labels

    def _settle_features(self, X: Any, pool: Pool) -> None:
        """Decide whether the ensemble checks X's columns, or leaves that to members."""
        agreed = agreed_features(pool.models)
        if X is None:
            self.__dict__.update(agreed)
        elif pool.several_inputs or (isinstance(X, list | tuple) and not agreed):
            # It holds inputs, or lists of words, whose length is no number of features.
            self.__dict__.pop("n_features_in_", None)
        self._checks_features = X is not None and not all(
            map(picks_columns, pool.models, pool.wiring)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "_pool" in vars(self)

    def _check_fitted(self) -> None:
        if self.__sklearn_is_fitted__():
            return
        members = [member for _, member in self._pairs() if not is_dropped(member)]
        if members and not self._unfitted() and not needs_outputs(self._combiner()):
            advice = "Call fit() first. With prefit or frozen members it needs no data."
        elif self._unfitted() and all(map(is_fitted, members)):
            advice = (
                "Its members are fitted: to use them as they are, pass prefit=True and "
                "call fit(). To train clones of them, call fit(X, y)."
            )
        else:
            advice = "Call fit(X, y) first."
        raise NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. {advice}"
        )

    def _check_input(self, X: Any) -> None:
        self._check_fitted()
        if not self._checks_features:
            warn_if_reordered(self._pool.wiring, X)
        # A flat X has no features to count. Members say better what is wrong with it.
        elif not (
            getattr(X, "ndim", 2) == 1 or isinstance(X, Mapping) or self._is_as_in_fit(X)
        ):
            validate_data(self, X, reset=False, skip_check_array=True)
        check_finite(self._pool, X)

    def _is_as_in_fit(self, X: Any) -> bool:
        """Whether X is an array of the width seen in ``fit``, which saw no names.

        ``validate_data`` would find nothing there, yet read every member's tags: a
        quarter of the ensemble's own time for one row.
        """
        return (
            isinstance(X, np.ndarray)
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and not hasattr(self, "feature_names_in_")
        )

    def _answer(self, X: Any, method: str, *args: Any) -> Any:
        self._check_input(X)
        pool, combiner = self._pool, self._fitted_combiner()
        question = ask(
            combiner, pool.names, pool.classes, method, *args, n_jobs=self.n_jobs
        )
        wanted = question.wanted
        blocks, parts = pool.split(X, len(question.members))
        answers = (
            question.answer(pool.call(part, question.members, rows=rows, **wanted))
            for rows, part in zip(blocks, parts, strict=True)
        )
        joined = gather(show_blocks(answers, len(blocks), self._title()), blocks)
        return question.finish(joined, self.classes_)

    def _outputs(self, X: Any, members: Any = None, votes: bool = False) -> Stack:
        self._check_input(X)
        members = range(len(self.estimators_)) if members is None else members
        return self._pool.call_whole(X, members, votes, title=self._title())

    @property
    def estimators_(self) -> list[Any]:
        return self._pool.models

    @estimators_.setter
    def estimators_(self, models: list[Any]) -> None:
        self._pool = replace(self._pool, models=models)

    @property
    def weights_(self) -> np.ndarray:
        return weights_of(self.combiner_, self._pool.names)

    @weights_.setter
    def weights_(self, weights: np.ndarray) -> None:
        # Not in place, since a copy of the ensemble shares the combiner.
        self.combiner_ = with_weights(self.combiner_, weights)

    @shared_docs
    def member_outputs(self, X: Any) -> MemberOutputs:
        """Return every member's output, in the form that a combiner takes.

        ``combiner_`` gives the same answers on it as the ensemble does on X. It holds
        the members' own votes if that combiner reads them.

        Parameters
        ----------
        $samples

        Returns
        -------
        MemberOutputs
            With the index of X, if it is a pandas object.
        """
        self._check_fitted()
        return wrap(self._outputs(X, votes=needs_votes(self.combiner_)), pandas_index(X))

    @shared_docs
    def member_probas(self, X: Any) -> np.ndarray:
        """Return each member's probabilities, as the array functions take them.

        They are the member's ``predict_proba``, else the softmax of its
        ``decision_function``, else its one-hot ``predict``.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_members, n_samples, n_classes)
            Members in the order of ``estimators_``, classes in that of ``classes_``.
        """
        return self._outputs(X).read().probas

    @shared_docs
    def transform(self, X: Any) -> np.ndarray:
        """Return the members' probabilities side by side.

        ``fit_transform`` is ``fit`` and then this, so its rows are ones that the members
        were trained on. To train a further model, use :func:`cross_val_outputs`.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples, n_members * n_classes)
            The columns of the first member, then of the second, and so on.
        """
        probas = self.member_probas(X).transpose(1, 0, 2)
        return probas.reshape(len(probas), probas.shape[1] * probas.shape[2])

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Name the columns of ``transform`` as ``member__class``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the features seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_members * n_classes,)
            The names.
        """
        self._check_fitted()
        if input_features is not None and self._checks_features:
            given = np.asarray(input_features, dtype=object)
            if not np.array_equal(given, getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != getattr(self, "n_features_in_", len(given)):
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({self.n_features_in_}); got {len(given)}."
                )
        names = [f"{name}__{c}" for name in self._pool.names for c in self.classes_]
        return np.array(names, dtype=object)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the unfitted members and to ``cv``.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        own, learning = super().get_metadata_routing(), needs_outputs(self._combiner())
        return make_router(self, own, self._unfitted(), learning)

    def __sklearn_tags__(self) -> Tags:
        members = [member for _, member in self._pairs()]
        return inherit_tags(super().__sklearn_tags__(), members)

    def _migrate(self, state: State, version: int) -> State:
        if version == 1 and "_wiring" in state:
            # The pool was a list of dicts, and the combiner its options and weights.
            wiring = [Wiring(**own) for own in state.pop("_wiring")]
            pool = state["_pool"] = Pool(
                state.pop("estimators_"), wiring, state["classes_"]
            )
            shell = object.__new__(type(self))
            shell.__dict__ = dict(state)
            combiner = shell._combiner().set_params(
                weights=state.pop("weights_"), **state.pop("_options")
            )
            stack = Stack.without_rows(pool.classes, pool.names)
            state["combiner_"] = train(combiner, stack, None)
        return state


def assess(ensemble: Ensemble, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the confidence in them, calling each member once."""
    return ensemble._answer(X, "assess")


def used_outputs(ensemble: Ensemble, X: Any) -> tuple[MemberOutputs, np.ndarray]:
    """Return the outputs of the members of positive weight, and those weights."""
    ensemble._check_fitted()
    used = np.flatnonzero(ensemble.weights_)
    return wrap(ensemble._outputs(X, used)), ensemble.weights_[used]


def combiner_of(ensemble: Ensemble) -> Any:
    """Return the fitted combiner, with the options that are in force."""
    ensemble._check_fitted()
    return thaw(ensemble._fitted_combiner())


def pool_of(ensemble: Ensemble) -> Pool:
    """Return the fitted members, and how they are read."""
    ensemble._check_fitted()
    return ensemble._pool
