"""The base learners and meta-learners. scikit-learn fits them, and what they learn is kept as plain arrays.

So a saved ensemble runs no code when loaded, and does not depend on scikit-learn's version. The base learners'
settings are those of the paper's Table 3.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances, sigmoid_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVR, LinearSVC

from damageml.detectors.arrays import Arrays
from damageml.papers.stacking.sklearn_internals import TreeNodes, boosted_trees, forest_trees
from structsim.arrays import Array

BASES = ("gbdt", "rf", "knn", "svr")
METAS = ("svm", "bayes", "rf", "logistic")

# Table 3's sizes suit its 320 examples a class. They are lowered for a class that is too small for them.
_BOOSTED_LEAF = 20
_FOREST_LEAF = 25
_NEIGHBOURS = 12
_LEAVES_A_CLASS = 3  # a forest's tree sees under two thirds of the examples, and should still give each class a leaf

_DEEPEST = 20  # splits from a root to a leaf
_SHRINK = 0.2  # of the features; at unit variance the sigmoid kernel saturates, and the SVR guesses


class Learner(NamedTuple):
    fit: Callable[[Array, Array, Array, int], Arrays]  # from features, classes, weights and a seed
    apply: Callable[[Arrays, Array], Array]


def fit(kind: str, X: Array, truth: Array, seed: int) -> Arrays:
    """On standardised features, and with the classes weighted evenly."""
    scaling = {"mean": X.mean(axis=0), "scale": X.std(axis=0) + 1e-12}
    weights = len(truth) / (np.bincount(truth)[truth] * (truth.max() + 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _KINDS[kind].fit(_standardised(scaling, X), truth, weights, seed) | scaling


def apply(kind: str, learnt: Arrays, X: Array) -> Array:
    """(example, class): probabilities, shares of the vote, or decision values."""
    return _KINDS[kind].apply(learnt, _standardised(learnt, X))


def _standardised(scaling: Arrays, X: Array) -> Array:
    return ((X - scaling["mean"]) / scaling["scale"]).astype(np.float32)


# Trees


def _leaf_size(papers: int, truth: Array) -> int:
    """Leaves of the paper's size already forbid the splits of under 30 examples that it rules out."""
    return int(np.clip(np.bincount(truth).min() // _LEAVES_A_CLASS, 1, papers))


def _fit_boosting(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    model = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=200,
        max_depth=6,
        max_leaf_nodes=None,
        min_samples_leaf=_leaf_size(_BOOSTED_LEAF, truth),
        early_stopping=False,
        random_state=seed,
    )
    trees, start = boosted_trees(model.fit(X, truth, weights))
    return _joined(trees) | {"start": start}


def _apply_boosting(learnt: Arrays, X: Array) -> Array:
    return np.asarray(softmax(_sum_of_leaves(learnt, X) + learnt["start"], axis=1))


def _fit_forest(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    model = RandomForestClassifier(
        n_estimators=230,
        max_depth=_DEEPEST,
        min_samples_leaf=_leaf_size(_FOREST_LEAF, truth),
        max_features=0.3,
        random_state=seed,
    )
    return _joined(forest_trees(model.fit(X, truth, weights)))


def _joined(trees: list[TreeNodes]) -> Arrays:
    """All the trees' nodes in one table. A leaf leads to itself."""
    nodes = TreeNodes(*map(np.concatenate, zip(*trees, strict=True)))
    sizes = np.array([len(tree.feature) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    children = np.column_stack([nodes.left, nodes.right]) + np.repeat(roots, sizes)[:, None]
    itself = np.arange(len(children))[:, None]
    return {
        "roots": roots,
        "feature": np.where(nodes.is_leaf, 0, nodes.feature),
        "threshold": nodes.threshold,
        "children": np.where(nodes.is_leaf[:, None], itself, children),
        "value": nodes.value,
    }


def _sum_of_leaves(learnt: Arrays, X: Array) -> Array:
    """The sum over trees of the values that each example reaches."""
    nodes = np.tile(learnt["roots"], (len(X), 1))
    rows = np.arange(len(X))[:, None]
    for _ in range(_DEEPEST):
        goes_right = X[rows, learnt["feature"][nodes]] > learnt["threshold"][nodes]
        below = learnt["children"][nodes, goes_right.astype(int)]
        if (below == nodes).all():
            break
        nodes = below
    return np.asarray(learnt["value"][nodes].sum(axis=1))


# Nearest neighbours


def _fit_neighbours(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    return {
        "points": X,
        "votes": np.eye(truth.max() + 1)[truth] * weights[:, None],
        "neighbours": np.array(min(_NEIGHBOURS, np.bincount(truth).min())),
    }


def _apply_neighbours(learnt: Arrays, X: Array) -> Array:
    """Ensembles that release 0.2 saved do not state their count of neighbours."""
    count = min(int(learnt.get("neighbours", _NEIGHBOURS)), len(learnt["points"]))
    distances = euclidean_distances(X.astype(float), learnt["points"].astype(float))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    votes = learnt["votes"][nearest].sum(axis=1)
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))


# Support vector regression


def _fit_svr(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    """One for each class, toward 1 on it and -1 on the rest."""
    points = _SHRINK * X
    classes = truth.max() + 1
    dual = np.zeros((len(points), classes))
    offset = np.zeros(classes)
    for label in range(classes):
        model = SVR(kernel="sigmoid", gamma="auto", C=10, epsilon=0.6)
        model.fit(points, np.where(truth == label, 1, -1), weights)
        dual[model.support_, label] = model.dual_coef_[0]
        offset[label] = model.intercept_[0]
    used = np.asarray(dual.any(axis=1))
    used[0] = True  # the kernel needs at least one point
    return {"points": points[used], "weights": dual[used], "offset": offset}


def _apply_svr(learnt: Arrays, X: Array) -> Array:
    return _apply_linear(learnt, sigmoid_kernel(_SHRINK * X.astype(float), learnt["points"].astype(float), coef0=0))


# Meta-learners


def _fit_sparse_svm(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    return _coefficients(LinearSVC(penalty="l1", dual=False, C=0.1, random_state=seed).fit(X, truth, weights))


def _fit_logistic(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    return _coefficients(LogisticRegression(max_iter=300).fit(X, truth, weights))


def _coefficients(model: Any) -> Arrays:
    """With two classes, scikit-learn keeps only their difference, which is shared out between them."""
    signs = np.array([-0.5, 0.5]) if len(model.coef_) == 1 else 1.0
    return {"weights": model.coef_.T * signs, "offset": model.intercept_ * signs}


def _apply_linear(learnt: Arrays, X: Array) -> Array:
    return np.asarray(X @ learnt["weights"] + learnt["offset"])


def _fit_bayes(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    """The variances have a floor, since a base learner that is always right has none."""
    model = GaussianNB(var_smoothing=1e-3).fit(X, truth, weights)
    return {"centres": model.theta_, "variances": model.var_}


def _apply_bayes(learnt: Arrays, X: Array) -> Array:
    deviance = (X[:, None] - learnt["centres"]) ** 2 / learnt["variances"] + np.log(learnt["variances"])
    return np.asarray(-deviance.sum(axis=2) / 2)


_KINDS = {
    "gbdt": Learner(_fit_boosting, _apply_boosting),
    "rf": Learner(_fit_forest, _sum_of_leaves),
    "knn": Learner(_fit_neighbours, _apply_neighbours),
    "svr": Learner(_fit_svr, _apply_svr),
    "svm": Learner(_fit_sparse_svm, _apply_linear),
    "logistic": Learner(_fit_logistic, _apply_linear),
    "bayes": Learner(_fit_bayes, _apply_bayes),
}
