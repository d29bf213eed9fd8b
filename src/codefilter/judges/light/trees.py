"""Boosted trees, read from LightGBM's text. Importing LightGBM would take a second, to add up a few leaves."""

from collections.abc import Mapping, Sequence

import numpy as np


class Trees:
    """All trees' nodes lie in one table. A leaf is a node that leads to itself."""

    def __init__(self, text: str) -> None:
        self.text = text
        header, *trees = (
            dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
            for block in text.partition("\nend of trees")[0].split("\nTree=")
        )
        self.feature_names = header["feature_names"].split()
        nodes: list[tuple[int, float, int, int, float]] = []
        roots = []
        for tree in trees:
            roots.append(root := len(nodes))
            first_leaf = root + int(tree["num_leaves"]) - 1
            columns = (tree[name].split() for name in ("split_feature", "threshold", "left_child", "right_child"))
            for feature, threshold, *children in zip(*columns, strict=True):
                left, right = (root + child if child >= 0 else first_leaf + ~child for child in map(int, children))
                nodes.append((int(feature), float(threshold), left, right, 0.0))
            nodes += [(0, 0.0, at, at, float(value)) for at, value in enumerate(tree["leaf_value"].split(), first_leaf)]
        self._roots = np.array(roots)
        self._features, self._thresholds, self._left, self._right, self._values = map(
            np.array, zip(*nodes, strict=True)
        )

    def logits(self, rows: Sequence[Mapping[str, float]]) -> np.ndarray:
        table = np.array([[row[name] for name in self.feature_names] for row in rows], np.float32)
        row_starts = np.arange(len(rows))[:, None] * len(self.feature_names)
        nodes, earlier = np.tile(self._roots, (len(rows), 1)), None
        while earlier is None or (nodes != earlier).any():
            goes_left = table.take(row_starts + self._features[nodes]) <= self._thresholds[nodes]
            earlier, nodes = nodes, np.where(goes_left, self._left[nodes], self._right[nodes])
        return self._values[nodes].sum(1)
