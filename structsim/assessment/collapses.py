"""Summaries that count collapsed runs. Leaving them out would describe only the runs that were spared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from structsim.arrays import Array
from structsim.dataset.reader import Dataset
from structsim.dataset.status import StatusKind

BAND = (0.16, 0.5, 0.84)  # the median, and one standard deviation of a lognormal on each side
COLLAPSED = "collapsed"  # the table's column of flags


def ended_runs(data: Dataset) -> pd.DataFrame:
    """The table of the runs that stood or collapsed. Of any other, the response is not known."""
    collapsed = data.status_kind == StatusKind.COLLAPSED
    stood = data.status_kind == StatusKind.OK
    return data.table().assign(**{COLLAPSED: collapsed})[stood | collapsed]


def largest_response(table: pd.DataFrame, start: str) -> pd.Series:
    """Each run's largest value in the columns whose names start so. A collapse is larger than any."""
    largest = table.loc[:, table.columns.str.startswith(start)].max(axis=1).astype(float)
    if largest.isna().all():
        return largest
    return largest.mask(table[COLLAPSED], np.inf)


def quantiles(values: pd.Series, shares: Sequence[float]) -> Array:
    """Quantiles of values that may be infinite. One that would be interpolated toward a collapse is infinite."""
    known = values.dropna().to_numpy()
    if not len(known):
        return np.full(len(shares), np.nan)
    reaches_collapse = np.isinf(np.quantile(known, shares, method="higher"))
    capped = np.minimum(known, known[np.isfinite(known)].max(initial=0.0))
    return np.where(reaches_collapse, np.inf, np.quantile(capped, shares))


def left_out(data: Dataset, table: pd.DataFrame) -> str:
    """A sentence on the runs that `ended_runs` left out, if there are any."""
    count = len(data) - len(table)
    if not count:
        return ""
    return f"Runs that are pending, or that failed without collapsing, are left out: {count:,} of {len(data):,}."
