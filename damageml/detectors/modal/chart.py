"""Coordinates for sets of modes near a reference set.

Frequencies and shapes will not do, since two close modes mix and change places at the slightest change of the
structure. What does change smoothly is the space that a cluster of close modes spans, and the matrix that has their
frequencies as its eigenvalues. So each mode of a cluster is written as

    shape = reference shapes @ t + the rest of channel space @ b

and the cluster's coordinates are the matrices A and Z for which every one of its modes has

    A t = log(frequency) t,    Z t = b

They depend on no mode's scale, sign or order, and each observed mode gives linear equations for them. For a mode with
no close neighbour, A is its log frequency and Z the change of its shape. A vector of coordinates has a row of
[A - A of the reference; Z]' for each mode, and so is zero for the reference itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from damageml.detectors.modal.equations import ModalEquations
from structsim.arrays import Array
from structsim.identification.matching import pair

_CLOSE = 0.15  # between logarithms of frequency. Modes further apart mix little, unless the damage is severe
_DISTINCT = 0.35  # the least singular value of a cluster's unit shapes; below it the sensors cannot separate them
_FREQUENCY_SCATTER = 0.08  # of a mode's logarithm about the shift of all, when modes are paired
_TAIL = 4.0  # the distance from which a shift counts for less than its square, so that a stray peak displaces no mode
_FURTHEST = 0.7  # of that logarithm: a mode at half or twice the frequency is another one
_UNRELATED = 25.0  # the distance of such a mode, which is above that of any other
_SHAPE_SCATTER = 0.1  # of the share of a shape that lies outside its cluster, likewise
_LEAST_OVERLAP = 0.25  # of a shape's square with its cluster; with less, Z would be mostly a division by error
_SMALL = 1 / 3  # of the modes. A real change of the structure is hardly ever confined to so few
_PARALLEL = 0.1  # a singular value of the observed t, below which they count as one direction

# No fit is trusted beyond these, however clean its recording: filters and weak modes leave errors of about this size.
_FREQUENCY_FLOOR = 3e-5  # of a logarithm
_SHAPE_FLOOR = 1e-4  # of an entry of a unit shape
# What any structure stays within. These fill in for what a recording does not show.
_FREQUENCY_RANGE = 0.1
_SHAPE_RANGE = 0.2


class ModeSet(NamedTuple):
    """Some modes. If they were fitted, they have the covariance of (log frequency, shape), mode after mode."""

    frequencies: Array  # Hz
    shapes: Array  # (channel, mode), of unit length
    covariance: Array | None = None

    def only(self, chosen: Array) -> "ModeSet":
        covariance = self.covariance
        if covariance is not None:
            size = len(self.shapes) + 1
            rows = (size * chosen[:, None] + np.arange(size)).ravel()
            covariance = covariance[np.ix_(rows, rows)]
        return ModeSet(self.frequencies[chosen], self.shapes[:, chosen], covariance)

    def joined(self, others: "ModeSet") -> "ModeSet":
        """Without any covariance."""
        return ModeSet(np.append(self.frequencies, others.frequencies), np.hstack([self.shapes, others.shapes]))


class Pairing(NamedTuple):
    """Modes that have a place in a chart."""

    places: Array  # the chart's modes, in rising order
    modes: ModeSet  # one for each place


class _Cluster(NamedTuple):
    members: Array  # the chart's modes
    basis: Array  # (channel, channel): their shapes, and then the rest of channel space
    inverse: Array


@dataclass(frozen=True, eq=False)
class Chart:
    """The reference modes."""

    frequencies: Array  # Hz
    shapes: Array  # (channel, mode), of unit length
    labels: Array  # equal for the modes of one cluster

    @classmethod
    def around(cls, reference: ModeSet) -> Self:
        """The closest modes are joined first, as long as the sensors can separate all of a cluster's shapes."""
        frequencies, shapes, _ = reference.only(np.argsort(reference.frequencies))
        labels = np.arange(len(frequencies))
        gaps = np.diff(np.log(frequencies))
        for lower in np.argsort(gaps)[: np.count_nonzero(gaps < _CLOSE)]:
            joined = np.isin(labels, labels[lower : lower + 2])
            if joined.sum() <= len(shapes) and scipy.linalg.svdvals(shapes[:, joined])[-1] > _DISTINCT:
                labels[joined] = labels[lower]
        return cls(frequencies, shapes, labels)

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def channels(self) -> int:
        return len(self.shapes)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.shapes.size

    @cached_property
    def _clusters(self) -> list[_Cluster]:
        clusters = []
        for label in np.unique(self.labels):
            members = np.flatnonzero(self.labels == label)
            shapes = self.shapes[:, members]
            basis = np.hstack([shapes, np.linalg.qr(shapes, mode="complete").Q[:, len(members) :]])
            clusters.append(_Cluster(members, basis, np.linalg.inv(basis)))
        return clusters

    @cached_property
    def frequency_coordinates(self) -> Array:
        """Where the diagonals of A lie. Each is the change in the logarithm of one mode's frequency."""
        within_cluster = np.concatenate([np.arange(len(cluster.members)) for cluster in self._clusters])
        return self.channels * np.arange(len(self)) + within_cluster

    @cached_property
    def ranges(self) -> Array:
        """How far each coordinate could move, as a deviation."""
        ranges = np.full(self.size, _SHAPE_RANGE)
        ranges[self.frequency_coordinates] = _FREQUENCY_RANGE
        return ranges

    @cached_property
    def projectors(self) -> Array:
        """(mode, channel, channel): onto the space that each mode's cluster spans."""
        projectors = np.empty((len(self), self.channels, self.channels))
        for members, basis, inverse in self._clusters:
            projectors[members] = basis[:, : len(members)] @ inverse[: len(members)]
        return projectors

    def small_clusters(self) -> list[Array]:
        """The coordinates of each cluster that has only a small part of all the modes."""
        numbers = np.arange(self.size).reshape(len(self), self.channels)
        return [numbers[members].ravel() for members, _, _ in self._clusters if len(members) <= _SMALL * len(self)]

    def _overlaps(self, modes: ModeSet) -> Array:
        """(the chart's mode, other mode): the share of the other's square that lies in the first one's cluster."""
        return (self.projectors @ modes.shapes * modes.shapes).sum(axis=1)

    def distances(self, modes: ModeSet, common_shift: float = 0.0, scatter: float = _FREQUENCY_SCATTER) -> Array:
        """How unlike each of the chart's modes each of some others is, as a negative log-likelihood."""
        shifts = np.log(modes.frequencies / self.frequencies[:, None]) - common_shift
        heavy_tailed = _TAIL * np.log1p((shifts / scatter) ** 2 / (2 * _TAIL))
        by_frequency = np.where(np.abs(shifts) < _FURTHEST, heavy_tailed, _UNRELATED)
        return by_frequency + (1 - self._overlaps(modes)) / _SHAPE_SCATTER

    def paired(self, modes: ModeSet, least_overlap: float = _LEAST_OVERLAP) -> Pairing:
        """Those of some modes that are like the chart's, once all have been shifted together."""
        if not len(modes.frequencies):
            return Pairing(np.zeros(0, int), modes)
        distances = self.distances(modes)
        places, chosen = pair(distances, _UNRELATED if distances.min() < _UNRELATED else np.inf)
        common_shift = np.median(np.log(modes.frequencies[chosen] / self.frequencies[places]))
        distances = self.distances(modes, float(common_shift))
        places, chosen = pair(distances)
        alike = (self._overlaps(modes)[places, chosen] >= least_overlap) & (distances[places, chosen] < _UNRELATED)
        return Pairing(places[alike], modes.only(chosen[alike]))

    def coordinates(self, pairing: Pairing) -> Array:
        """The point nearest to the reference that has these modes."""
        rows = np.zeros((len(self), self.channels))
        for cluster in self._clusters:
            own = np.flatnonzero(np.isin(pairing.places, cluster.members))
            if len(own):
                mixtures, targets = self._constraints(
                    cluster, pairing.modes.frequencies[own], pairing.modes.shapes[:, own]
                )
                rows[cluster.members] = np.linalg.lstsq(mixtures.T, targets.T, rcond=_PARALLEL)[0]
        return rows.ravel()

    def _constraints(self, cluster: _Cluster, frequencies: Array, shapes: Array) -> tuple[Array, Array]:
        """The t of some modes, as columns, and what the cluster's coordinates must turn them into."""
        count = len(cluster.members)
        targets = cluster.inverse @ shapes
        mixtures = targets[:count].copy()
        targets[:count] *= np.log(frequencies / self.frequencies[cluster.members, None])
        return mixtures, targets

    def equations(self, pairing: Pairing) -> ModalEquations:
        """What fitted modes say about the coordinates."""
        frequencies, shapes, covariance = pairing.modes
        assert covariance is not None
        count = len(frequencies)
        if not count:
            return ModalEquations(np.zeros((0, self.size)), np.zeros(0))
        rows = self.coordinates(pairing).reshape(len(self), self.channels)
        weights = np.zeros((count, len(self)))
        values = np.zeros((count, self.channels))
        slopes = np.zeros((count, self.channels, self.channels + 1))  # of the errors, by log frequency and shape
        floors = np.full((count, self.channels), _SHAPE_FLOOR**2)
        variances = np.diagonal(covariance).reshape(count, -1)
        for cluster in self._clusters:
            members = cluster.members
            size = len(members)
            own = np.flatnonzero(np.isin(pairing.places, members))
            mixtures, targets = self._constraints(cluster, frequencies[own], shapes[:, own])
            weights[np.ix_(own, members)] = mixtures.T
            values[own] = targets.T
            for mode, mixture in zip(own, mixtures.T, strict=True):
                by_component = -np.eye(self.channels)
                by_component[:size, :size] *= np.log(frequencies[mode] / self.frequencies[members])
                by_component[:, :size] += rows[members].T
                slopes[mode, :size, 0] = -mixture
                slopes[mode, :, 1:] = by_component @ cluster.inverse
                # Where two frequencies coincide, the slopes vanish, and the product of two errors is all that is left.
                floors[mode, :size] = _FREQUENCY_FLOOR**2 + variances[own, 0].sum() * variances[mode, 1:].sum()
        all_slopes = scipy.linalg.block_diag(*slopes)
        errors = all_slopes @ covariance @ all_slopes.T + np.diag(floors.ravel())
        return ModalEquations.whitened(np.kron(weights, np.eye(self.channels)), values.ravel(), errors)

    def modes_at(self, coordinates: Array) -> ModeSet:
        """The modes at a point. Where errors have made two of them complex, the cluster is left unmixed."""
        frequencies = self.frequencies.copy()
        shapes = self.shapes.copy()
        for cluster in self._clusters:
            A, _, span = self._matrices(cluster, coordinates)
            values, mixtures = np.linalg.eig(A)
            if np.iscomplexobj(values):
                values = np.diagonal(A)
                mixtures = np.eye(len(A))
            order = np.argsort(values)
            frequencies[cluster.members] = np.exp(values[order])
            shapes[:, cluster.members] = span @ mixtures[:, order]
        return ModeSet(frequencies, shapes / np.linalg.norm(shapes, axis=0))

    def _matrices(self, cluster: _Cluster, coordinates: Array) -> tuple[Array, Array, Array]:
        """A and Z at a point, and the matrix that turns a mode's t into its shape."""
        size = len(cluster.members)
        columns = coordinates.reshape(len(self), self.channels)[cluster.members].T
        A = columns[:size] + np.diag(np.log(self.frequencies[cluster.members]))
        Z = columns[size:]
        return A, Z, cluster.basis[:, :size] + cluster.basis[:, size:] @ Z

    def evened_squares(self, change: Array) -> Array:
        """The squares of a change, spread evenly over the frequencies and evenly over the other coordinates."""
        is_frequency = np.isin(np.arange(self.size), self.frequency_coordinates)
        squares = np.zeros(self.size)
        for kind in (is_frequency, ~is_frequency):
            squares[kind] = (change[kind] ** 2).sum() / max(kind.sum(), 1)
        return squares

    def gain_slopes(self, coordinates: Array) -> Array:
        """(coordinate, channel): how a point moves with the logarithm of each sensor's gain."""
        slopes = np.zeros((len(self), self.channels, self.channels))
        for cluster in self._clusters:
            A, Z, span = self._matrices(cluster, coordinates)
            changes = cluster.inverse.T[:, :, None] * span[:, None, :]  # (channel, component, member)
            of_t, of_b = np.split(changes, [len(A)], axis=1)
            slopes[cluster.members] = np.concatenate([of_t @ A - A @ of_t, of_b - Z @ of_t], axis=1).T
        return slopes.reshape(self.size, self.channels)
