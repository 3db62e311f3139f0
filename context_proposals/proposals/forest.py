"""A random forest as arrays. scikit-learn trains it; a kernel walks it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from context_proposals.runtime.compiled import kernel, read_only
from context_proposals.runtime.cuda_compat import inlined


class Forest(NamedTuple):
    """The nodes of all trees, depth first, so that a node's left child follows it.

    Attributes:
        roots: each tree's first node.
        feature: the column that a node tests; -1 at a leaf.
        value: the most that goes left or, at a leaf, the share of positives.
        right: the right child.
        missing_left: whether NaN goes left.
    """

    roots: np.ndarray
    feature: np.ndarray
    value: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray

    @classmethod
    def from_sklearn(cls, forest: Any, columns: np.ndarray) -> Forest:
        """From a binary `RandomForestClassifier` that was fitted on these columns."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        nodes = []
        for root, tree in zip(roots, trees, strict=True):
            leaf = tree.children_left < 0
            # Features are float32, so the float32 at or below a threshold splits them alike.
            threshold = np.minimum(tree.threshold, np.finfo(np.float32).max).astype(np.float32)
            too_high = threshold > tree.threshold
            threshold[too_high] = np.nextafter(threshold[too_high], np.float32(-np.inf))
            share = tree.value[:, 0] @ (forest.classes_ == 1) / tree.value[:, 0].sum(axis=1)
            nodes.append(
                (
                    np.where(leaf, -1, columns[np.maximum(tree.feature, 0)]).astype(np.int16),
                    np.where(leaf, share, threshold).astype(np.float32),
                    np.where(leaf, 0, root + tree.children_right).astype(np.int32),
                    tree.missing_go_to_left.astype(bool),
                )
            )
        return cls(roots.astype(np.int32), *map(np.concatenate, zip(*nodes, strict=True)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], name: str) -> Forest:
        return cls(*(arrays[f"{name}.{field}"] for field in cls._fields))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.{field}": array for field, array in self._asdict().items()}

    def predict(self, features: np.ndarray) -> np.ndarray:
        """(N,) the probability that each row of (N, F) features is a positive."""
        return _total(self, read_only(features, np.float32)) / len(self.roots)


@inlined
def child(forest: Forest, node: int, features: np.ndarray, row: int) -> int:
    """The node to which a row of the features goes on, or the same at a leaf. It has no branch."""
    at = np.uintp(node)
    column, right = forest.feature[at], forest.right[at]
    value = features[row, np.uintp(max(column, 0))]
    left = (value <= forest.value[at]) | ((value != value) & forest.missing_left[at])
    return node + (column >= 0) * (1 + (not left) * (right - node - 1))


@inlined
def walk(forest: Forest, node: int, features: np.ndarray, row: int) -> float:
    """The value of the leaf below `node` that a row of the features reaches."""
    while forest.feature[node] >= 0:
        node = child(forest, node, features, row)
    return forest.value[node]


@kernel
def _total(forest: Forest, features: np.ndarray) -> np.ndarray:
    totals, nodes = np.zeros(len(features)), np.empty(len(features), np.int64)
    for root in forest.roots:  # Tree by tree, which keeps its nodes in the cache.
        nodes.fill(root)
        moving = True
        while moving:  # All rows step together, so that none waits for another's memory.
            moving = False
            for row in range(len(nodes)):
                node = child(forest, nodes[row], features, row)
                moving |= node != nodes[row]
                nodes[row] = node
        for row in range(len(nodes)):
            totals[row] += forest.value[nodes[row]]
    return totals
