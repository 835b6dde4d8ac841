"""Whittle's likelihood of a modal model, and its gradient.

In each bin, with the channels' clock offsets undone, the outputs are Gaussian with

    mean        (Phi H B + R) x
    covariance  Phi H L C L' H* Phi' + N

Phi holds the shapes and H the modes' responses. x holds the known regressors, with modal gains B and direct terms R.
The unmeasured load is a few independent sources, each with its own modal forces (a column of L) and its own smooth
spectrum (in C). N is each sensor's noise, also smooth.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from structsim.arrays import Array
from structsim.identification.spectra import END_EFFECTS, Bands, adjoint, power
from structsim.kernels import reduction


@dataclass(frozen=True, eq=False)
class Parameters:
    """The model's unknowns. A gradient or a step has the same form."""

    log_frequencies: Array  # (mode,), of Hz
    log_damping: Array  # (mode,)
    shapes: Array  # (channel, mode), Phi
    forces: Array  # (source, mode), L'
    gains: Array  # (mode, regressor), B
    direct: Array  # (channel, input), R
    delays: Array  # (channel,), s
    colours: Array  # (source, knot), the logarithm of C
    noise: Array  # (channel, every other knot), the logarithm of N

    @property
    def frequencies(self) -> Array:
        return np.exp(self.log_frequencies)

    @property
    def damping(self) -> Array:
        return np.exp(self.log_damping)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each field lies in `vector`."""
        slices = {}
        start = 0
        for field in fields(self):
            slices[field.name] = slice(start, start + getattr(self, field.name).size)
            start = slices[field.name].stop
        return slices

    @cached_property
    def vector(self) -> Array:
        return np.concatenate([getattr(self, name).ravel() for name in self.slices])

    def with_vector(self, vector: Array) -> Self:
        parts = {name: vector[part].reshape(getattr(self, name).shape) for name, part in self.slices.items()}
        return replace(self, **parts)

    def with_modes(self, chosen: Array) -> Self:
        """Only some of the modes, or all in another order."""
        return replace(
            self,
            log_frequencies=self.log_frequencies[chosen],
            log_damping=self.log_damping[chosen],
            shapes=self.shapes[:, chosen],
            forces=self.forces[:, chosen],
            gains=self.gains[chosen],
        )


def knot_weights(frequencies: Array, knots: Array) -> Array:
    """(frequency, knot): linear interpolation between the knots, on a logarithmic axis."""
    return np.stack([np.interp(np.log(frequencies), np.log(knots), unit) for unit in np.eye(len(knots))], axis=1)


def _on_every_other_knot(weights: Array) -> Array:
    """`knot_weights` for the first, third, ... and last of an odd number of evenly spaced knots."""
    coarse = weights[:, ::2].copy()
    coarse[:, :-1] += weights[:, 1::2] / 2
    coarse[:, 1:] += weights[:, 1::2] / 2
    return coarse


def responses(frequencies: Array, natural: Array, damping: Array) -> Array:
    """Each mode's acceleration under a unit modal force, along a new last axis."""
    ratio = natural / frequencies[..., None]
    return 1 / (1 - ratio**2 - 2j * damping * ratio)


class Evaluation:
    """The model at one value of its parameters. `cost` is the negative logarithm of the likelihood."""

    def __init__(self, parameters: Parameters, bands: Bands, weights: Array) -> None:
        """`weights` are the bands' `knot_weights`."""
        self.parameters = parameters
        self.bands = bands
        self.weights = weights
        self.noise_weights = _on_every_other_knot(weights)
        shapes = parameters.shapes
        channels = np.arange(bands.channels)

        self.responses = responses(bands.nodes, parameters.frequencies, parameters.damping)  # (band, node, mode)
        self.colours = np.exp(weights @ parameters.colours.T)  # (band, source)
        self.noise = np.exp(self.noise_weights @ parameters.noise.T)  # (band, channel)
        self.force_spectra = (parameters.forces.T * self.colours[:, None, :]) @ parameters.forces
        self.response_products = self.responses.swapaxes(1, 2) @ (self.responses.conj() / bands.nodes.shape[1])
        self.channel_by_mode = _real_times(shapes, self.force_spectra * self.response_products)
        self.covariance = _real_times(shapes, adjoint(self.channel_by_mode))
        self.covariance[:, channels, channels] += self.noise

        self.modal_transfer = self.responses.swapaxes(1, 2)[..., None] * parameters.gains[:, None, :]
        self.transfer = _by_modes(shapes, self.modal_transfer)
        self.transfer[..., END_EFFECTS:] += parameters.direct[:, None, :]
        self.advance = np.exp(2j * np.pi * np.outer(bands.centres, parameters.delays))
        transfer = self.transfer.reshape(len(weights), len(channels), -1)
        # The residual is the outputs, advanced, less the transfer times the regressors.
        outputs, known = np.split(bands.matrices, [len(channels)], axis=1)
        self.residual_by_signal = self.advance[:, :, None] * outputs - transfer @ known
        by_output, by_known = np.split(self.residual_by_signal, [len(channels)], axis=2)
        self.observed = by_output * self.advance.conj()[:, None, :] - by_known @ adjoint(transfer)

        self.root, self.whitener = _factorised(self.covariance)
        self.precision = adjoint(self.whitener) @ self.whitener
        log_determinants = 2 * np.log(self.root[:, channels, channels].real).sum(axis=1)
        traces = np.einsum("kij,kji->k", self.precision, self.observed).real
        self.cost = float(bands.counts @ (log_determinants + traces))

    @cached_property
    def response_slopes(self) -> tuple[Array, Array]:
        """The responses' derivatives by the logarithms of frequency and of damping."""
        ratio = self.parameters.frequencies / self.bands.nodes[..., None]
        by_damping = self.responses**2 * 2j * self.parameters.damping * ratio
        return by_damping + self.responses**2 * 2 * ratio**2, by_damping

    @cached_property
    def seen(self) -> Array:
        """The observed matrices between two precisions. Where the model fits, they average to the precision."""
        return self.precision @ self.observed @ self.precision

    @cached_property
    def driven_power(self) -> Array:
        """The power of each mode's response to the regressors, (band, mode)."""
        root = self.bands.regressor_root
        return power(self.modal_transfer.reshape(len(root), len(self.parameters.gains), root.shape[1]) @ root).sum(
            axis=2
        )

    def of_modes(self, matrices: Array) -> Array:
        """Phi' M Phi, conjugated, for each band's matrix M."""
        shapes = self.parameters.shapes
        return _real_times(shapes.T, _real_times(shapes.T, matrices).swapaxes(1, 2))

    @cached_property
    def force_precision(self) -> Array:
        """The precision as the modal forces feel it, (band, mode, mode)."""
        return (self.of_modes(self.precision) * self.response_products).real

    @cached_property
    def _by_covariance(self) -> Array:
        """The cost's derivative by each band's covariance."""
        return self.bands.counts[:, None, None] * (self.precision - self.seen)

    @cached_property
    def _by_modal_covariance(self) -> Array:
        return self.of_modes(self._by_covariance)

    @cached_property
    def by_force_covariance(self) -> Array:
        """The cost's derivative by the modal forces' covariance, (band, mode, mode)."""
        return (self._by_modal_covariance * self.response_products).real

    @cached_property
    def gradient(self) -> Parameters:
        parameters = self.parameters
        bands = self.bands
        by_filter = (
            bands.counts[:, None, None] * (self.precision @ self.residual_by_signal[:, :, bands.channels :]).conj()
        )
        by_transfer = -by_filter.reshape(self.transfer.shape)
        by_modal_transfer = _by_modes(parameters.shapes.T, by_transfer)
        by_response = self.responses.conj() @ (self._by_modal_covariance * self.force_spectra).swapaxes(1, 2) / 2
        by_response += np.einsum("kmgp,mp->kgm", by_modal_transfer, parameters.gains)
        by_frequency, by_damping = (2 * (slope * by_response).real.sum(axis=(0, 1)) for slope in self.response_slopes)

        by_shapes = (self._by_covariance @ self.channel_by_mode).sum(axis=0)
        by_shapes += np.einsum("kcgp,kmgp->cm", by_transfer, self.modal_transfer, optimize=True)
        by_source = self.colours[:, :, None] * (parameters.forces @ self.by_force_covariance)
        by_advance = (
            np.einsum("kcd,kdc->kc", self.precision, self.residual_by_signal[:, :, : bands.channels]).conj()
            * self.advance
        )
        return Parameters(
            log_frequencies=by_frequency,
            log_damping=by_damping,
            shapes=2 * by_shapes.real,
            forces=2 * by_source.sum(axis=0),
            gains=2 * np.einsum("kmgp,kgm->mp", by_modal_transfer, self.responses).real,
            direct=2 * by_transfer[..., END_EFFECTS:].real.sum(axis=(0, 2)),
            delays=-4 * np.pi * (bands.counts * bands.centres) @ by_advance.imag,
            colours=(by_source * parameters.forces).sum(axis=2).T @ self.weights,
            noise=(np.einsum("kcc->kc", self._by_covariance).real * self.noise).T @ self.noise_weights,
        )


def _factorised(matrices: Array) -> tuple[Array, Array]:
    """Cholesky's factors of a stack of matrices, and their inverses, for which NumPy has no fast way."""
    roots = np.linalg.cholesky(matrices)
    inverses = np.zeros_like(roots)
    _invert_lower(roots, inverses)
    return roots, inverses


@reduction
def _invert_lower(lowers: Array, inverses: Array) -> None:
    """Forward substitution, into `inverses`, which must hold zeros."""
    for band in range(len(lowers)):
        lower = lowers[band]
        inverse = inverses[band]
        for row in range(len(lower)):
            reciprocal = 1 / lower[row, row].real
            for column in range(row):
                total = 0j
                for between in range(np.uint64(column), np.uint64(row)):
                    total += lower[row, between] * inverse[between, column]
                inverse[row, column] = -total * reciprocal
            inverse[row, row] = reciprocal


def _by_modes(real: Array, transfer: Array) -> Array:
    """`_real_times` for transfers, which are shaped (band, row, node, regressor)."""
    bands, rows, nodes, known = transfer.shape
    return _real_times(real, transfer.reshape(bands, rows, nodes * known)).reshape(bands, len(real), nodes, known)


def _real_times(real: Array, matrices: Array) -> Array:
    """One real matrix times a stack of complex ones, in real arithmetic, which takes half the work."""
    return (real @ np.ascontiguousarray(matrices).view(float)).view(complex)
