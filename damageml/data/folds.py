"""Folds that validate within the training windows."""

import numpy as np

from structsim.arrays import Array

TRAINING_ONLY = -1  # in place of a fold


def blocks(labels: Array, count: int) -> Array:
    """Each label's examples, cut into `count` contiguous blocks. Every block has its own number."""
    numbers = np.empty(len(labels), int)
    for place, label in enumerate(np.unique(labels)):
        rows = np.flatnonzero(labels == label)
        within_label = np.arange(len(rows)) * min(count, len(rows)) // len(rows)
        numbers[rows] = place * count + within_label
    return numbers


def folds(labels: Array, groups: Array | None, count: int, seed: int = 0) -> Array:
    """A fold for each example. No group is divided, but for a class that lies in one, and no fold takes a whole class.

    Without groups, the folds are contiguous blocks within each class.
    """
    contiguous = blocks(labels, count) % count
    numbers = contiguous if groups is None else _dealt_groups(labels, groups, count, seed)
    for label in np.unique(labels):
        rows = labels == label
        if len(np.unique(numbers[rows])) == 1:
            numbers[rows] = contiguous[rows] if rows.sum() > 1 else TRAINING_ONLY
    return numbers


def _dealt_groups(labels: Array, groups: Array, count: int, seed: int) -> Array:
    """Shuffle the groups within each class, and deal them to the folds in turn."""
    _, first_row, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first_row)), labels[first_row]))
    return (np.argsort(order) % count)[group]
