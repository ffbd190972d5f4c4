"""The ensembles' ``fit``: check, route, train, wire up and weigh."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils import Bunch, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_memory, validate_data

from .._probability.rules import check_rule_weights
from .._probability.weights import METHODS, check_learnable, learn_weights
from .._validation.options import check_n_jobs, check_option, check_weights
from .composition import Composition, Pairs, is_dropped, looks_fitted
from .labels import check_target, warn_of_unseen
from .outputs import Wiring, call_members
from .progress import run_jobs
from .rows import make_splits
from .training import adopt, fit_member, fit_model, predict_fold
from .wiring import agreed_features, picks_columns, wire_members

# Keyword arguments for each unfitted member's fit, and under "cv" for the splitter.
# No member can have that name, because it is a constructor argument.
Routes = Mapping[str, Mapping[str, Any]]


class FittableComposition(Composition):
    weights: Any
    cv: Any
    memory: Any
    n_jobs: int | None
    verbose: bool

    # Requested by default, so that a Pipeline passes it on when only members ask for it.
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def _check_options(self) -> dict[str, Any]:
        """Return the rule's checked options, which ``fit`` stores as ``_options``."""
        raise NotImplementedError

    def fit(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit clones of the unfitted members, and learn the weights if asked to.

        Parameters
        ----------
        X : object, default=None
            Training data, passed to the members untouched. Not needed if all members
            are fitted and the weights are not learned.
        y : array-like of shape (n_samples,), default=None
            Labels. Needed for unfitted members and for ``weights="likelihood"``.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts in learned weights. It also goes to every unfitted member or, with
            metadata routing, to those that request it.
        **fit_params : dict
            Routed to the members' ``fit`` and to ``cv``. Needs metadata routing.

        Returns
        -------
        self : object
            The fitted ensemble.
        """
        for stale in ("_wiring", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        members, options = self._check_members(), self._check_options()
        check_n_jobs(self.n_jobs)
        rule = options.get("rule", "sum")
        unfitted = [pair for pair in members if not self._is_prefitted(pair[1])]
        weights = self._check_weights(len(members), rule, y is not None)
        labels = self._check_data(X, y, unfitted)
        routes = self._route(unfitted, sample_weight, fit_params)

        wiring = self._fit_members(X, labels, members, unfitted, routes)
        self._settle_features(X, wiring)
        if weights is None:
            probas, rows = self._held_out_probas(X, labels, wiring, unfitted, routes)
            weights = self._learn(probas, rows, labels, sample_weight, rule)
        self.weights_, self._options = weights, options
        self._wiring = wiring
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_wiring" in vars(self)

    def _settle_features(self, X: Any, wiring: list[Wiring]) -> None:
        """Decide whether the ensemble checks X's columns, or leaves that to members."""
        members = self.estimators_
        if X is None:
            self.__dict__.update(agreed_features(members))
        elif isinstance(X, list | tuple) and not agreed_features(members):
            # Its rows may be lists of words, whose length is no number of features.
            self.__dict__.pop("n_features_in_", None)
        self._checks_features = X is not None and not all(
            map(picks_columns, members, wiring)
        )

    def _check_weights(self, n_kept: int, rule: str, has_y: bool) -> np.ndarray | None:
        """Return the weights of the kept members, or None if they are to be learned."""
        if isinstance(self.weights, str):
            check_option(self.weights, "weights, if not numbers,", METHODS)
            check_learnable(self.weights, rule, n_kept, has_y)
            return None
        weights, names = self.weights, [name for name, _ in self._pairs()]
        if hasattr(weights, "loc") and set(weights.index) == set(names):
            weights = weights.loc[names]
        if weights is not None:
            kept = [not is_dropped(member) for _, member in self._pairs()]
            weights = check_weights(weights, len(kept), unit="entry of estimators")[kept]
        return check_rule_weights(weights, n_kept, rule)

    def _check_data(self, X: Any, y: Any, unfitted: Pairs) -> np.ndarray | None:
        if unfitted and (X is None or y is None):
            hint = "Pass X and y"
            if all(looks_fitted(member) for _, member in unfitted):
                hint += ", or prefit=True to use the fitted members as they are"
            problem = (
                "X to be passed, but X is None"
                if X is None
                else "y to be passed, but the target y is None"
            )
            raise ValueError(
                f"Fitting member {unfitted[0][0]!r} requires {problem}. {hint}."
            )
        if X is None and isinstance(self.weights, str):
            raise ValueError(
                f"weights={self.weights!r} is learned from data. Pass fit an X that the "
                "members were not trained on."
            )
        labels = None if y is None else check_target(y, X)
        if X is not None:
            validate_data(self, X, skip_check_array=True)
        return labels

    def _route(self, unfitted: Pairs, sample_weight: Any, params: Any) -> Routes:
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise ValueError(
                    f"Passing {sorted(params)} to fit needs metadata routing: call "
                    "sklearn.set_config(enable_metadata_routing=True), and "
                    "set_fit_request on the members that take them."
                )
            return {"cv": {}} | {name: weighted for name, _ in unfitted}

        try:
            routed = process_routing(self, "fit", **weighted, **params)
        except TypeError as error:
            error.add_note(
                "Metadata goes only to the members that request it. Call, for example, "
                "set_fit_request(sample_weight=True) on those that should have it."
            )
            raise
        routes = {name: routed[name]["fit"] for name, _ in unfitted}
        learning = isinstance(self.weights, str)
        return routes | {"cv": routed["cv"]["split"] if learning else {}}

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the unfitted members and to ``cv``.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        router = MetadataRouter(owner=type(self).__name__)
        unfitted = {
            name: member
            for name, member in self._pairs()
            if not is_dropped(member) and not self._is_prefitted(member)
        }
        for name, member in unfitted.items():
            mapping = MethodMapping().add(caller="fit", callee="fit")
            router.add(method_mapping=mapping, **{name: member})
        own = super().get_metadata_routing()
        if isinstance(self.weights, str):
            mapping = MethodMapping().add(caller="fit", callee="split")
            router.add(method_mapping=mapping, cv=self.cv)
        elif unfitted and not router.consumes("fit", ["sample_weight"]):
            # Nothing here would use the weights, so taking them would be dropping them.
            own.fit.add_request(param="sample_weight", alias=False)
        router.add_self_request(own)
        return router

    def _run(self, jobs: Iterable[Any], names: list[str]) -> list[Any]:
        title = type(self).__name__ if self.verbose else None
        return run_jobs(jobs, names, self.n_jobs, title) if names else []

    def _fit_members(
        self, X: Any, labels: Any, members: Pairs, unfitted: Pairs, routes: Routes
    ) -> list[Wiring]:
        fit = check_memory(self.memory).cache(fit_model)
        jobs = (
            delayed(fit_member)(fit, name, member, X, labels, routes[name])
            for name, member in unfitted
        )
        names = [name for name, _ in unfitted]
        trained = dict(zip(names, self._run(jobs, names), strict=True))
        fitted = {name: trained.get(name) or adopt(member) for name, member in members}

        target = None if labels is None else np.unique(labels)
        self.classes_, wiring = wire_members(fitted, target)
        warn_of_unseen(self.classes_, {own["name"]: own["columns"] for own in wiring})
        self.estimators_ = [member.model for member in fitted.values()]
        self.named_estimators_ = Bunch(
            **{n: fitted[n].model if n in fitted else "drop" for n, _ in self._pairs()}
        )
        return wiring

    def _held_out_probas(
        self, X: Any, labels: Any, wiring: list[Wiring], unfitted: Pairs, routes: Routes
    ) -> tuple[np.ndarray, np.ndarray | slice]:
        """Return outputs on rows that the members did not see, and those rows."""
        rows: np.ndarray | slice = slice(None)
        probas = {}
        if unfitted:
            splits = make_splits(self.cv, X, labels, routes["cv"])
            rows = np.concatenate([test for _, test in splits])
            fit = check_memory(self.memory).cache(fit_model)
            shared = (self.classes_, get_tags(self).input_tags.pairwise)
            jobs = (
                delayed(predict_fold)(fit, name, m, X, labels, routes[name], s, *shared)
                for name, m in unfitted
                for s in splits
            )
            folds = range(1, len(splits) + 1)
            names = [f"{name}, fold {i}" for name, _ in unfitted for i in folds]
            parts = iter(self._run(jobs, names))
            for name, _ in unfitted:
                probas[name] = np.concatenate([next(parts) for _ in splits])
        for member, own in zip(self.estimators_, wiring, strict=True):
            if own["name"] not in probas:
                outputs = call_members([(member, own)], X, len(self.classes_))
                probas[own["name"]] = outputs.probas[0, rows]
        return np.stack([probas[own["name"]] for own in wiring]), rows

    def _learn(
        self, probas: np.ndarray, rows: Any, labels: Any, sample_weight: Any, rule: str
    ) -> np.ndarray:
        n_samples = probas.shape[1] if labels is None else len(labels)
        counts = check_weights(sample_weight, n_samples, "sample_weight", "sample")
        y = None if labels is None else self.classes_.searchsorted(labels[rows])
        return learn_weights(
            probas, y, method=self.weights, rule=rule, sample_weight=counts[rows]
        )
