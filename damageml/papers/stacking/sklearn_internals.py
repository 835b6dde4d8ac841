"""The trees inside scikit-learn's ensembles. This is the only module that reads what it keeps private.

Boosting shows its trees only as `_predictors` and `_baseline_prediction`. A forest's `tree_` is documented, but its
class is private. tests/test_networks.py names each attribute, so a release that changes one fails there first.
"""

from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array


class TreeNodes(NamedTuple):
    """A decision tree, with a value of each field for every node."""

    feature: Array
    threshold: Array  # a larger value goes right
    left: Array
    right: Array
    is_leaf: Array
    value: Array  # (node, class): what the tree adds to the ensemble's output


def boosted_trees(model: Any) -> tuple[list[TreeNodes], Array]:
    """A fitted HistGradientBoostingClassifier's trees, and the scores that they add to."""
    # Each tree serves one class. With two classes, only the second has trees.
    served = np.eye(len(model.classes_))[-model.n_trees_per_iteration_ :]
    trees = []
    for stage in model._predictors:
        for predictor, own_class in zip(stage, served, strict=True):
            nodes = predictor.nodes
            trees.append(
                TreeNodes(
                    feature=nodes["feature_idx"].astype(int),
                    threshold=nodes["num_threshold"].astype(float),
                    left=nodes["left"].astype(int),
                    right=nodes["right"].astype(int),
                    is_leaf=nodes["is_leaf"].astype(bool),
                    value=nodes["value"][:, None] * own_class,
                )
            )
    return trees, np.ravel(model._baseline_prediction) @ served


def forest_trees(model: Any) -> list[TreeNodes]:
    """A fitted RandomForestClassifier's trees, whose values add up to its probabilities."""
    trees = [estimator.tree_ for estimator in model.estimators_]
    return [
        TreeNodes(
            feature=tree.feature,
            threshold=tree.threshold,
            left=tree.children_left,
            right=tree.children_right,
            is_leaf=tree.children_left < 0,
            value=tree.value[:, 0] / len(trees),
        )
        for tree in trees
    ]
