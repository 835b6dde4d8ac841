"""Bring a motion's response spectrum to a target, and keep its build-up and decay in time."""

from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.linalg

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.baseline import CORNER, BaselineCorrection
from structsim.excitation.measures import DAMPING, Spectra, oscillator_bank
from structsim.excitation.motions.hilbert import smoothed
from structsim.excitation.targets import Target, band_periods

TOLERANCE = 0.09  # of the target, at the periods that are judged. Between them the miss is under a point more
_TRIES = 8
_AIM = 0.05  # the miss at which the search stops
_SHORTEST_PERIOD = 4  # samples
_FEWEST_CYCLES = 2  # of the longest period, in the motion
# First the whole spectrum is filtered toward the target, so that the motion is like the site's outside the band too.
_SHAPED = np.geomspace(0.05, 100, 120)  # s
_SHAPED_REACH = 1.5  # times the band's longest period. Far longer ones would only raise a record's noise
_FILTERINGS = 3
_SHAKING = 0.4  # of the envelope's peak, under which the filter's effect fades with it
# Then wavelets correct the band.
_ROUNDS = 60
_POINTS_A_DECADE = 400  # at which the miss is measured, since a spectrum has sharp notches between two peaks
_GROUP = 5  # neighbouring periods, of which the one that misses most is corrected in a round
# A wavelet's sudden end adds short periods, so those under the band are held down as well.
_SHORTEST_GUARDED = 0.1  # s
_GUARD_SLACK = 0.15  # of the target
# That end also leaves the ground with a velocity, which would carry it metres. So the far longer periods are taken out.
_CORRECTED_REACH = 3.0  # times the band's longest period
_STIFFNESS = 0.05  # added to the diagonal of the wavelets' correlations: neighbours that peak together are near twins
_RIVAL = 0.02  # an oscillator's other peaks are brought down too, once they pass the target by this share
_MOST_RIVALS = 2
_ENVELOPE_TIME = 1.0  # s, or half the longest period if that is more: the span over which the motion's power is taken
_RINGING = 20  # time constants, after which the decay is held, since denormal numbers are slow


class Matcher:
    """For motions of one step and length. It holds no state, so threads can share it."""

    def __init__(self, target: Target, period: float, band: tuple[float, float], samples: int, dt: float) -> None:
        self._dt = dt
        judged = band_periods(period, band, _POINTS_A_DECADE)
        shortest, longest = judged[[0, -1]]
        if shortest < _SHORTEST_PERIOD * dt:
            raise InputError(
                f"its step of {dt:g} s is too long to match a period of {shortest:.3g} s; "
                "raise the first factor of fit_over"
            )
        if samples * dt < _FEWEST_CYCLES * longest:
            raise InputError(
                f"{samples * dt:g} s of it are too few to match a period of {longest:.3g} s; "
                "take a longer part, or lower the second factor of fit_over"
            )
        self._baseline = BaselineCorrection(samples, dt)
        self._without_drift = BaselineCorrection(samples, dt, max(1 / (_CORRECTED_REACH * longest), CORNER))
        self._length = scipy.fft.next_fast_len(2 * samples, real=True)

        low, high = target.reach
        low = max(low, _SHORTEST_PERIOD * dt)
        high = min(high, _SHAPED_REACH * longest)
        shaped = _SHAPED[(low <= _SHAPED) & (high >= _SHAPED)]
        guarded = shaped[(shaped >= _SHORTEST_GUARDED) & (shaped < shortest)]
        self._guards = len(guarded)
        self._periods = np.append(guarded, judged)
        self._wanted = target(self._periods)
        self._shaped = np.union1d(shaped, [shortest, longest])
        self._shape = target(self._shaped)
        self._shaped_spectrum = oscillator_bank(self._shaped, dt, DAMPING)

        self._spectra = Spectra(self._periods, dt)

    def first_match(self, fresh: Callable[[], Array]) -> Array:
        """A matched motion, which ends at rest. The rare one that cannot be matched is replaced by a fresh one."""
        for _ in range(_TRIES):
            motion, miss = self._nearest(fresh())
            if miss <= TOLERANCE:
                return motion
        raise InputError(f"its motions stay {miss:.0%} from the target; take a longer part, or another record")

    def _nearest(self, motion: Array) -> tuple[Array, float]:
        """The motion as near to the target as it comes, and its largest miss."""
        power = smoothed(motion[None] ** 2, max(_ENVELOPE_TIME, self._periods[-1] / 2) / self._dt)[0]
        envelope = np.sqrt(power / power.max()).astype(np.float32)
        motion = self._filtered(motion, envelope)
        best = motion
        least_miss = np.inf
        for _ in range(_ROUNDS):
            ratios = self._spectra(motion[None])[0] / self._wanted
            miss = np.abs(ratios[self._guards :] - 1).max()
            if miss < least_miss:
                best = motion
                least_miss = miss
            if miss < _AIM:
                break
            motion = motion + self._without_drift(self._correction(motion, ratios, envelope))
        return best, least_miss

    def _filtered(self, motion: Array, envelope: Array) -> Array:
        """A filter spreads long periods in time, so what it changes is confined to where the ground shakes."""
        frequencies = scipy.fft.rfftfreq(self._length, self._dt)
        knots = np.append(0.0, 1 / self._shaped[::-1])
        window = np.minimum(envelope / _SHAKING, 1)
        for _ in range(_FILTERINGS):
            gains = self._shape / self._shaped_spectrum(motion[None])[0]
            level = np.median(gains)
            extra = np.interp(frequencies, knots, np.append(0.0, gains[::-1] - level))
            change = scipy.fft.irfft(scipy.fft.rfft(motion, self._length) * extra, self._length)[: len(motion)]
            motion = self._baseline(level * motion + window * change)
        return motion

    def _corrected(self, ratios: Array) -> list[int]:
        """The places of the periods that a round corrects."""
        misses = np.abs(ratios - 1)
        too_strong = np.flatnonzero(ratios[: self._guards] > 1 + _GUARD_SLACK).tolist()
        groups = range(self._guards, len(misses), _GROUP)
        return too_strong + [first + int(misses[first : first + _GROUP].argmax()) for first in groups]

    def _correction(self, motion: Array, ratios: Array, envelope: Array) -> Array:
        """The least acceleration, for the envelope, that brings each oscillator's peak to the target.

        A response at one instant is the motion times that oscillator's impulse response, reversed from there. So the
        least correction is a sum of those reversed responses, as in the method of Lilhanand and Tseng.
        """
        samples = len(motion)
        transform = scipy.fft.rfft(motion.astype(np.float32), self._length)
        worst = self._corrected(ratios)
        impulses = _impulse_responses(self._periods[worst], samples, self._dt)
        responses = scipy.fft.irfft(scipy.fft.rfft(impulses, self._length) * transform, self._length)[:, :samples]
        wavelets = []
        changes = []
        for response, impulse, ratio, period in zip(
            responses, impulses, ratios[worst], self._periods[worst], strict=True
        ):
            # As shares of the target. The exact spectrum sets the scale, since it also looks between the samples.
            scale = ratio / np.abs(response).max()
            for instant in _peaks(np.abs(response) * scale, round(period / self._dt / 4)):
                wavelet = np.zeros(samples, np.float32)
                wavelet[: instant + 1] = impulse[instant::-1]
                wavelets.append(wavelet)
                changes.append(np.sign(response[instant]) / scale - response[instant])
        reversed_responses = np.array(wavelets)
        shaped = reversed_responses * envelope
        influence = (reversed_responses @ shaped.T).astype(float)
        sizes = np.sqrt(influence.diagonal())
        correlations = influence / np.outer(sizes, sizes) + _STIFFNESS * np.eye(len(sizes))
        amplitudes = scipy.linalg.solve(correlations, changes / sizes, assume_a="pos") / sizes
        return amplitudes @ shaped


def _peaks(sizes: Array, quarter_period: int) -> list[int]:
    """Where a response, as a share of its target, is largest, and where else it passes the target."""
    instants = [int(sizes.argmax())]
    for _ in range(_MOST_RIVALS):
        sizes[max(instants[-1] - quarter_period, 0) : instants[-1] + quarter_period + 1] = 0
        if sizes.max() < 1 + _RIVAL:
            break
        instants.append(int(sizes.argmax()))
    return instants


def _impulse_responses(periods: Array, samples: int, dt: float) -> Array:
    """(oscillator, sample): the pseudo-acceleration after one sample of unit acceleration."""
    turn = (2 * np.pi * dt / periods[:, None]).astype(np.float32)  # rad a sample
    damped = (1 - DAMPING**2) ** 0.5
    phase = turn * np.arange(samples, dtype=np.float32)
    decay = np.exp(-np.minimum(DAMPING * phase, _RINGING))
    return turn / damped * decay * np.sin(damped * phase)
