"""The base learners and meta-learners. scikit-learn fits them, and what they learn is kept as plain arrays.

So a saved ensemble runs no code when loaded, and does not depend on scikit-learn's version.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances, sigmoid_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVR, LinearSVC

from damageml.detectors.base import Arrays
from structsim.arrays import Array

BASES, METAS = ("gbdt", "rf", "knn", "svr"), ("svm", "bayes", "rf", "logistic")
_NEIGHBOURS = 12
_SHRINK = 0.2  # of the features; at unit variance the sigmoid kernel saturates, and the SVR guesses


def fit(kind: str, X: Array, truth: Array, seed: int) -> Arrays:
    """With Table 3's settings, on standardised features, and with the classes weighted evenly."""
    mean, scale = X.mean(axis=0), X.std(axis=0) + 1e-12
    weights = len(truth) / (np.bincount(truth)[truth] * (truth.max() + 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _KINDS[kind][0](((X - mean) / scale).astype(np.float32), truth, weights, seed) | {
            "mean": mean,
            "scale": scale,
        }


def apply(kind: str, learnt: Arrays, X: Array) -> Array:
    """(example, class): probabilities, shares of the vote, or decision values."""
    return _KINDS[kind][1](learnt, ((X - learnt["mean"]) / learnt["scale"]).astype(np.float32))


def _forest(trees: Iterable[tuple[Array, ...]]) -> Arrays:
    """Each tree's nodes, as (feature, threshold, left, right, is_leaf, value), joined. A leaf leads to itself."""
    trees = list(trees)
    sizes = np.array([len(tree[0]) for tree in trees])
    feature, threshold, left, right, leaf, value = map(np.concatenate, zip(*trees, strict=True))
    roots, leaf = np.cumsum(sizes) - sizes, leaf.astype(bool)
    children = np.where(
        leaf[:, None], np.arange(len(leaf))[:, None], np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    )
    return {
        "roots": roots,
        "feature": np.where(leaf, 0, feature),
        "threshold": threshold,
        "children": children,
        "value": value,
    }


def _leaves(learnt: Arrays, X: Array) -> Array:
    """The sum over trees of the values that each example reaches."""
    nodes, rows = np.tile(learnt["roots"], (len(X), 1)), np.arange(len(X))[:, None]
    for _ in range(21):  # no tree is deeper
        before = nodes
        nodes = learnt["children"][nodes, (X[rows, learnt["feature"][nodes]] > learnt["threshold"][nodes]).astype(int)]
        if (nodes == before).all():
            break
    return np.asarray(learnt["value"][nodes].sum(axis=1))


def _leaf_size(papers: int, truth: Array) -> int:
    """The paper's, unless the rarest class could not fill three such leaves."""
    return int(np.clip(np.bincount(truth).min() // 3, 1, papers))


def _boosted(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    """Leaves of 20 already forbid the splits of under 30 that Table 3 rules out."""
    model = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=200,
        max_depth=6,
        max_leaf_nodes=None,
        min_samples_leaf=_leaf_size(20, truth),
        early_stopping=False,
        random_state=seed,
    ).fit(X, truth, weights)
    marks = np.eye(truth.max() + 1)[-model.n_trees_per_iteration_ :]  # with two classes, only the second has trees
    fields = "feature_idx", "num_threshold", "left", "right", "is_leaf"
    trees = (
        (
            *(tree.nodes[name].astype(float if name == "num_threshold" else int) for name in fields),
            tree.nodes["value"][:, None] * mark,
        )
        for stage in model._predictors
        for tree, mark in zip(stage, marks, strict=True)
    )
    return _forest(trees) | {"start": np.ravel(model._baseline_prediction) @ marks}


def _random_forest(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    leaf = _leaf_size(25, truth)
    model = RandomForestClassifier(
        230, max_depth=20, min_samples_split=2 * leaf, min_samples_leaf=leaf, max_features=0.3, random_state=seed
    )
    trees = [one.tree_ for one in model.fit(X, truth, weights).estimators_]
    return _forest(
        (t.feature, t.threshold, t.children_left, t.children_right, t.children_left < 0, t.value[:, 0] / len(trees))
        for t in trees
    )


def _neighbours(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    return {
        "points": X,
        "votes": np.eye(truth.max() + 1)[truth] * weights[:, None],
        "neighbours": np.array(min(_NEIGHBOURS, np.bincount(truth).min())),
    }


def _vote(learnt: Arrays, X: Array) -> Array:
    count = min(int(learnt.get("neighbours", _NEIGHBOURS)), len(learnt["points"]))
    nearest = np.argpartition(euclidean_distances(X.astype(float), learnt["points"].astype(float)), count - 1, axis=1)[
        :, :count
    ]
    votes = learnt["votes"][nearest].sum(axis=1)
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def _regressions(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    """One for each class, toward 1 on it and -1 on the rest."""
    X = _SHRINK * X
    models = [
        SVR(kernel="sigmoid", gamma="auto", C=10, epsilon=0.6).fit(X, np.where(truth == k, 1, -1), weights)
        for k in range(truth.max() + 1)
    ]
    dual = np.zeros((len(X), len(models)))
    for column, model in zip(dual.T, models, strict=True):
        column[model.support_] = model.dual_coef_[0]
    used = dual.any(axis=1) | (np.arange(len(X)) == 0)
    return {"points": X[used], "weights": dual[used], "offset": np.array([model.intercept_[0] for model in models])}


def _regress(learnt: Arrays, X: Array) -> Array:
    return np.asarray(
        sigmoid_kernel(_SHRINK * X.astype(float), learnt["points"].astype(float), coef0=0) @ learnt["weights"]
        + learnt["offset"]
    )


def _linear(model: Any) -> Callable[[Array, Array, Array, int], Arrays]:
    def fitted(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
        done = model(seed).fit(X, truth, weights)
        signs = np.array([-0.5, 0.5]) if len(done.coef_) == 1 else 1.0
        return {"weights": done.coef_.T * signs, "offset": done.intercept_ * signs}

    return fitted


def _affine(learnt: Arrays, X: Array) -> Array:
    return np.asarray(X @ learnt["weights"] + learnt["offset"])


def _bayes(X: Array, truth: Array, weights: Array, seed: int) -> Arrays:
    model = GaussianNB(var_smoothing=1e-3).fit(X, truth, weights)
    return {"centres": model.theta_, "variances": model.var_}


def _gaussian(learnt: Arrays, X: Array) -> Array:
    return np.asarray(
        -((X[:, None] - learnt["centres"]) ** 2 / learnt["variances"] + np.log(learnt["variances"])).sum(axis=2) / 2
    )


_KINDS: dict[str, tuple[Callable[[Array, Array, Array, int], Arrays], Callable[[Arrays, Array], Array]]] = {
    "gbdt": (_boosted, lambda learnt, X: softmax(_leaves(learnt, X) + learnt["start"], axis=1)),
    "rf": (_random_forest, _leaves),
    "knn": (_neighbours, _vote),
    "svr": (_regressions, _regress),
    "svm": (_linear(lambda seed: LinearSVC(penalty="l1", dual=False, C=0.1, random_state=seed)), _affine),
    "logistic": (_linear(lambda _: LogisticRegression(max_iter=300)), _affine),
    "bayes": (_bayes, _gaussian),
}
