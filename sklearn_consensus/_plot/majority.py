"""The majority graph of one sample, with its cycles and the consensus."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._combiners.rank import RankCombiner
from .._core.docs import shared_docs
from .._rank.consensus import rank_consensus
from .._rank.graph import majority_graph
from .._validation.arrays import align, check_one_sample, is_member_outputs
from .._validation.options import check_count
from .common import PLAIN_TEXT, make_axes, sample_outputs

if TYPE_CHECKING:
    import networkx

_STYLES: dict[str, tuple[str, Any]] = {
    "beats": ("0.65", "solid"),
    "beats, on a cycle": ("C1", "solid"),
    "beats, but is overruled": ("C3", "dashed"),
}
_NODE_SIZE = 700


def _label_points(chords: np.ndarray) -> np.ndarray:
    """Find a point in the middle half of each chord, clear of other chords and labels."""
    starts, along = chords[:, 0], chords[:, 1] - chords[:, 0]
    normal = along[:, ::-1] * [1, -1] / np.linalg.norm(along, axis=1, keepdims=True)
    chosen = np.empty_like(starts)
    for i in range(len(chords)):
        points = starts[i] + np.linspace(0.25, 0.75, 21)[:, None, None] * along[i]
        to_chords = np.delete(np.abs(((points - starts) * normal).sum(axis=2)), i, axis=1)
        to_labels = np.linalg.norm(points - chosen[:i], axis=2) / 2
        room = np.hstack([to_chords, to_labels]).min(axis=1, initial=np.inf)
        chosen[i] = points[room.argmax(), 0]
    return chosen


@shared_docs
class MajorityGraphDisplay:
    """Which class beats which on one sample.

    The classes stand clockwise from the top in the order of the consensus. Arrows on a
    cycle are coloured, and those that the consensus overrules are dashed. Create one
    with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    graph : networkx.DiGraph
        The result of :func:`majority_graph`.
    order : list
        The nodes in the order of the consensus, best first.
    optimal : bool, default=True
        Whether that order is proved. If not, the title says so.

    Attributes
    ----------
    $figure

    See Also
    --------
    majority_graph : The graph that is drawn.

    Examples
    --------
    >>> from sklearn_consensus import MajorityGraphDisplay
    >>> ranks = [[1, 2, 3], [3, 1, 2], [2, 3, 1]]
    >>> MajorityGraphDisplay.from_predictions(ranks, class_names=["a", "b", "c"]).order
    ['a', 'b', 'c']
    """

    def __init__(
        self,
        *,
        graph: "networkx.DiGraph",
        order: Sequence[Hashable],
        optimal: bool = True,
    ) -> None:
        self.graph = graph
        self.order = order
        self.optimal = optimal

    @shared_docs
    def plot(self, ax: Any = None, *, max_classes: int = 12) -> Self:
        """Draw the graph. Wider arrows have larger margins.

        Parameters
        ----------
        $ax
        max_classes : int, default=12
            Show only this many of the leading classes.

        Returns
        -------
        MajorityGraphDisplay
            This display.
        """
        shown = list(self.order[: check_count(max_classes, "max_classes")])
        ax = make_axes(ax)
        import networkx as nx

        angles = 2 * np.pi * np.arange(len(shown)) / len(shown)
        points = np.column_stack([np.sin(angles), np.cos(angles)])
        position = dict(zip(shown, points, strict=True))
        graph = self.graph.subgraph(shown)
        self._draw_arrows(graph, position, ax)
        colours = ["gold"] + ["#cfe2f3"] * (len(shown) - 1)
        nx.draw_networkx_nodes(graph, position, shown, _NODE_SIZE, colours, ax=ax)
        for rank, (node, (x, y)) in enumerate(position.items(), 1):
            ax.text(x, y, f"#{rank}", ha="center", va="center")
            side = "center" if abs(x) < 0.2 else "left" if x > 0 else "right"
            ax.annotate(
                str(node),
                (x, y),
                (19 * x, 24 * y),
                textcoords="offset points",
                ha=side,
                va="center",
                weight="bold",
                **PLAIN_TEXT,
            )
        title = "Consensus" if self.optimal else "Best order found, not proved"
        if len(shown) < len(self.order):
            title += f", first {len(shown)} of {len(self.order)} classes"
        ax.set(title=title, xlim=(-1.45, 1.45), ylim=(-1.4, 1.4), aspect="equal")
        ax.set_axis_off()
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_arrows(self, graph: "networkx.DiGraph", position: Any, ax: Any) -> None:
        import networkx as nx
        from matplotlib.lines import Line2D

        component = nx.condensation(self.graph).graph["mapping"]
        place = {node: i for i, node in enumerate(self.order)}
        plain, cyclic, overruled = _STYLES
        edges: dict[str, list[Any]] = {kind: [] for kind in _STYLES}
        for a, b in graph.edges:
            kind = cyclic if component[a] == component[b] else plain
            edges[overruled if place[a] > place[b] else kind].append((a, b))
        margin = nx.get_edge_attributes(graph, "weight")
        widest, key = max(margin.values(), default=1), []
        for kind, (colour, style) in _STYLES.items():
            if edges[kind]:
                nx.draw_networkx_edges(
                    graph,
                    position,
                    edges[kind],
                    width=[1 + 1.2 * margin[edge] / widest for edge in edges[kind]],
                    edge_color=colour,
                    style=style,
                    arrowsize=15,
                    node_size=_NODE_SIZE,
                    ax=ax,
                )
                key.append(Line2D([], [], color=colour, linestyle=style, label=kind))
        if 0 < len(margin) <= 15:
            chords = np.array([(position[a], position[b]) for a, b in margin])
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
            for (x, y), value in zip(_label_points(chords), margin.values(), strict=True):
                ax.text(x, y, f"{value:.3g}", ha="center", va="center", size=9, bbox=box)
        if key:
            ax.legend(
                handles=key, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False
            )

    @classmethod
    @shared_docs
    def from_estimator(
        cls, estimator: Any, X: Any, *, sample: int = 0, ax: Any = None, **kwargs: Any
    ) -> Self:
        """Draw the graph of a fitted ensemble's members, and its consensus.

        Parameters
        ----------
        estimator : RankConsensusClassifier, or ConsensusClassifier with a RankCombiner
            Fitted, or at the end of a fitted pipeline or search.
        $samples
        $sample
        $drawing

        Returns
        -------
        MajorityGraphDisplay
            The display.
        """
        combiner, outputs, weights = sample_outputs(
            estimator, X, sample, RankCombiner, "RankConsensusClassifier"
        )
        graph = majority_graph(outputs, weights=weights)
        options = {k: getattr(combiner, k) for k in ("distance", "solver", "max_effort")}
        result = RankCombiner(weights=weights, **options).fit(outputs).consensus(outputs)
        return cls._from_result(graph, result).plot(ax, **kwargs)

    @classmethod
    @shared_docs
    def from_predictions(
        cls,
        ranks: ArrayLike,
        *,
        distance: str = "condorcet",
        weights: ArrayLike | None = None,
        tiebreak: ArrayLike | None = None,
        class_names: Sequence[Hashable] | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the graph and the consensus of one sample's saved ranks.

        Parameters
        ----------
        ranks : array-like of shape (n_members, n_classes)
            The members' ranks. :func:`scores_to_ranks` makes them from probabilities.
        distance, weights, tiebreak : object
            As in :func:`rank_consensus`.
        class_names : list, default=None
            Names of the nodes. By default a DataFrame's columns, else the indices.
        $drawing

        Returns
        -------
        MajorityGraphDisplay
            The display.
        """
        graph = majority_graph(ranks, weights=weights, labels=class_names)
        if is_member_outputs(ranks):
            ranks = check_one_sample(ranks, "ranks", "ranks")[:, 0]
        if tiebreak is not None:
            ranks, tiebreak = align([ranks, tiebreak], ["ranks", "tiebreak"])
        stack = check_one_sample(ranks, "ranks")
        result = rank_consensus(
            stack, distance=distance, weights=weights, tiebreak=tiebreak
        )
        return cls._from_result(graph, result).plot(ax, **kwargs)

    @classmethod
    def _from_result(cls, graph: "networkx.DiGraph", result: Any) -> Self:
        nodes = list(graph)
        order = [nodes[k] for k in result.order[0]]
        return cls(graph=graph, order=order, optimal=bool(result.optimal[0]))
