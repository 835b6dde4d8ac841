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
from structsim.kernels import whittle
from structsim.kernels.planes import empty_planes, from_planes, padded, to_planes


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
    """The model at one value of its parameters. `cost` is the negative logarithm of the likelihood.

    Private matrices are in the kernels' planes. Public ones are stacks, (band, row, column), made when asked for.
    """

    def __init__(self, parameters: Parameters, bands: Bands, weights: Array) -> None:
        """`weights` are the bands' `knot_weights`. A covariance that rounding leaves singular raises LinAlgError."""
        self.parameters = parameters
        self.bands = bands
        self.weights = weights
        self.noise_weights = _on_every_other_knot(weights)
        self.responses = responses(bands.nodes, parameters.frequencies, parameters.damping)  # (band, node, mode)
        self.colours = np.exp(weights @ parameters.colours.T)  # (band, source)
        self.noise = np.exp(self.noise_weights @ parameters.noise.T)  # (band, channel)
        self.advance = np.exp(2j * np.pi * np.outer(bands.centres, parameters.delays))
        self._modes = len(parameters.log_frequencies)

        self._drive_modes()
        log_determinants = self._invert_covariances()
        self._take_away_known()
        traces = np.empty(len(weights))
        whittle.traces_of_products(self._precision, self._observed, traces)
        self.cost = float(bands.counts @ (log_determinants + traces))
        if not np.isfinite(self.cost):
            raise np.linalg.LinAlgError("a covariance is not positive definite")

    def _planes(self, rows: int, columns: int) -> Array:
        return empty_planes(len(self.weights), rows, columns)

    def _drive_modes(self) -> None:
        """The covariance of the modes' responses to the unmeasured load."""
        forces = self.parameters.forces
        self._source_spectra = padded(forces[:, :, None] * forces[:, None, :])
        self._force_spectra = np.tensordot(self.colours, self._source_spectra, 1)
        self._response_products = self._planes(self._modes, self._modes)
        self._modal = self._planes(self._modes, self._modes)
        at_nodes = to_planes(self.responses.conj() / np.sqrt(self.bands.nodes.shape[1]))
        whittle.modal_covariances(at_nodes, self._force_spectra, self._response_products, self._modal)

    def _invert_covariances(self) -> Array:
        """Returns the logarithms of their determinants."""
        channels = self.bands.channels
        self._mode_by_channel = self._planes(self._modes, channels)
        self._root = self._planes(channels, channels)
        self._whitener = self._planes(channels, channels)
        self._precision = self._planes(channels, channels)
        log_determinants = np.empty(len(self.weights))
        whittle.invert_covariances(
            self._modal,
            padded(self.parameters.shapes.T),
            self.noise,
            self._mode_by_channel,
            self._root,
            self._whitener,
            self._precision,
            log_determinants,
        )
        return log_determinants

    def _take_away_known(self) -> None:
        """The spectra of the residual: the outputs, advanced, less the transfer times the regressors."""
        parameters = self.parameters
        channels = self.bands.channels
        self.modal_transfer = self.responses[:, :, None, :] * parameters.gains.T  # (band, node, regressor, mode)
        self.transfer = _times_real(self.modal_transfer, parameters.shapes.T)  # (band, node, regressor, channel)
        self.transfer[:, :, END_EFFECTS:] += parameters.direct.T
        transfer = to_planes(self.transfer.conj().reshape(len(self.weights), -1, channels))
        self._known_by_residual = np.empty_like(transfer)
        self._observed = self._planes(channels, channels)
        advance = to_planes(self.advance[:, None, :])
        whittle.residual_spectra(*self.bands.planes, advance, transfer, self._known_by_residual, self._observed)

    # Matrices by channel

    @cached_property
    def root(self) -> Array:
        """The lower triangle R, with R R* the covariance."""
        return adjoint(np.triu(from_planes(self._root, self.bands.channels)))

    @cached_property
    def whitener(self) -> Array:
        """The inverse of `root`."""
        return from_planes(self._whitener, self.bands.channels)

    @cached_property
    def channel_by_mode(self) -> Array:
        """The covariance of the outputs with the modes' responses."""
        return adjoint(from_planes(self._mode_by_channel, self.bands.channels))

    @property
    def precision(self) -> Array:
        """Its real part, which is all that a real shape feels."""
        return self._precision[:, :, 0, : self.bands.channels]

    @property
    def seen(self) -> Array:
        """The real part of the observed matrices between two precisions. Where the model fits, it is the precision."""
        return self._seen[:, :, 0, : self.bands.channels]

    @cached_property
    def _observed_over_expected(self) -> Array:
        return _products(self._observed, self._precision, self.bands.channels)

    @cached_property
    def _seen(self) -> Array:
        return _products(self._observed_over_expected, self._precision, self.bands.channels)

    @cached_property
    def whitened_observed(self) -> Array:
        """The residual's spectral matrices, whitened. Where the model fits, they average to the identity."""
        return self.whitener @ from_planes(self._observed, self.bands.channels) @ adjoint(self.whitener)

    # Matrices by mode

    @cached_property
    def response_slopes(self) -> tuple[Array, Array]:
        """The responses' derivatives by the logarithms of frequency and of damping."""
        ratio = self.parameters.frequencies / self.bands.nodes[..., None]
        squares = self.responses**2
        by_damping = squares * (2j * self.parameters.damping * ratio)
        return by_damping + squares * (2 * ratio**2), by_damping

    @property
    def random_power(self) -> Array:
        """The power of each mode's response to the unmeasured load, (band, mode)."""
        return _diagonals(self._modal[:, :, 0])

    @cached_property
    def driven_power(self) -> Array:
        """The power of each mode's response to the regressors, (band, mode)."""
        return self.power_from_regressors(self.modal_transfer)

    def power_from_regressors(self, transfer: Array) -> Array:
        """(band, signal), for a transfer shaped (band, node, regressor, signal)."""
        root = self.bands.regressor_root
        return power(root.swapaxes(1, 2) @ transfer.reshape(len(root), root.shape[1], transfer.shape[3])).sum(axis=1)

    def _projected(self, matrices: Array) -> tuple[Array, Array]:
        """M Phi and Phi' M Phi, for each band's Hermitian matrix M."""
        by_mode = self._planes(self.bands.channels, self._modes)
        modal = self._planes(self._modes, self._modes)
        whittle.project(matrices, padded(self.parameters.shapes), by_mode, modal)
        return by_mode, modal

    def _as_forces_feel(self, modal: Array) -> Array:
        return np.einsum("kmpn,kmpn->kmn", modal, self._response_products)[:, :, : self._modes]

    @cached_property
    def _modal_precision(self) -> Array:
        return self._projected(self._precision)[1]

    @property
    def sensitivity(self) -> Array:
        """The precision in the direction of each shape, (band, mode)."""
        return _diagonals(self._modal_precision[:, :, 0])

    @cached_property
    def force_precision(self) -> Array:
        """The precision as the modal forces feel it, (band, mode, mode)."""
        return self._as_forces_feel(self._modal_precision)

    # Derivatives. A bin's cost changes with its covariance by the precision less what is seen: the surplus

    @cached_property
    def _surplus(self) -> tuple[Array, Array]:
        return self._projected(self._precision - self._seen)

    @cached_property
    def by_force_covariance(self) -> Array:
        """The cost's derivative by the modal forces' covariance, (band, mode, mode)."""
        return self.bands.counts[:, None, None] * self._as_forces_feel(self._surplus[1])

    @cached_property
    def gradient(self) -> Parameters:
        parameters = self.parameters
        counts = self.bands.counts
        channels = self.bands.channels
        surplus_by_mode, modal_surplus = self._surplus

        weighted_residual = from_planes(self._known_by_residual, channels) @ from_planes(self._precision, channels)
        by_transfer = (-counts[:, None, None] * weighted_residual).reshape(self.transfer.shape)
        by_modal_transfer = _times_real(by_transfer, parameters.shapes)

        at_nodes = to_planes(self.responses.swapaxes(1, 2))
        by_products = _products(at_nodes, modal_surplus * self._force_spectra[:, :, None], self.responses.shape[1])
        by_response = from_planes(by_products, self._modes) * (counts / 2)[:, None, None]
        by_response += (by_modal_transfer * parameters.gains.T).sum(axis=2)
        by_frequency, by_damping = (2 * (slope * by_response).real.sum(axis=(0, 1)) for slope in self.response_slopes)

        by_shapes = padded(np.tensordot(by_transfer, self.modal_transfer, ((0, 1, 2), (0, 1, 2))).real)
        whittle.sum_real_products(surplus_by_mode, self._modal, counts, by_shapes)

        by_source = np.tensordot(self.colours.T, self.by_force_covariance, 1)
        by_colour = np.tensordot(self.by_force_covariance, self._source_spectra[:, :, : self._modes], ((1, 2), (1, 2)))
        by_noise = counts[:, None] * (_diagonals(self.precision) - _diagonals(self.seen))
        by_advance = counts[:, None] * _diagonals(self._observed_over_expected[:, :, 1])
        by_advance -= (by_transfer * self.transfer).imag.sum(axis=(1, 2))
        return Parameters(
            log_frequencies=by_frequency,
            log_damping=by_damping,
            shapes=2 * by_shapes[:, : self._modes],
            forces=2 * np.einsum("smn,sn->sm", by_source, parameters.forces),
            gains=2 * (by_modal_transfer * self.responses[:, :, None, :]).real.sum(axis=(0, 1)).T,
            direct=2 * by_transfer[:, :, END_EFFECTS:].real.sum(axis=(0, 1)).T,
            delays=-4 * np.pi * self.bands.centres @ by_advance,
            colours=(self.colours * by_colour).T @ self.weights,
            noise=(by_noise * self.noise).T @ self.noise_weights,
        )


def _products(first: Array, second: Array, rows: int) -> Array:
    """first* second, in planes."""
    out = empty_planes(len(second), rows, second.shape[3])
    whittle.products(first, second, out)
    return out


def _diagonals(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=1, axis2=2)


def _times_real(stack: Array, real: Array) -> Array:
    """`stack @ real` as one product, where NumPy would make one for each matrix of the stack."""
    return np.tensordot(stack, real, 1)
