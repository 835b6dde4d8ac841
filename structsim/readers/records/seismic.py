"""K-NET, KiK-net, miniSEED and SAC, through ObsPy."""

import glob
import re
import struct
import warnings
from collections import Counter
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.directions import VERTICAL
from structsim.readers.records.channel import RecordChannel, StatedPeak, not_acceleration, truncated

_SAC_HEADER = 632  # bytes
_SAC_VERSION_AT = 304  # bytes
_SAC_VERSIONS = {6, 7}
_SAC_QUANTITIES = {6: "displacement", 7: "velocity"}


def format_of(path: Path) -> str | None:
    """ObsPy's name for the file's format. Told so, it never tries its other readers, one of which unpickles."""
    with path.open("rb") as file:
        start = file.read(_SAC_HEADER)
    if start.startswith(b"Origin Time") and b"\nLat." in start:
        return "KNET"
    if re.match(rb"[\d \0]{6}[DRQMV][ \0]", start) and b"\0" in start:
        return "MSEED"
    if len(start) == _SAC_HEADER:
        versions = {struct.unpack_from(byte_order + "i", start, _SAC_VERSION_AT)[0] for byte_order in "<>"}
        if versions & _SAC_VERSIONS:
            return "SAC"
    return None


def read(path: Path, kind: str, inventory: Path | None, *, has_units: bool) -> list[RecordChannel]:
    """A file's traces. `has_units` says that the user gives their unit, so that whole numbers need no inventory."""
    stream = _stream(path, kind)
    if kind == "KNET":
        return [_knet(trace) for trace in stream]
    if kind == "MSEED" and path.stat().st_size % min(trace.stats.mseed.record_length for trace in stream):
        raise InputError("it is cut short in the middle of a miniSEED record; download it again")
    broken = [name for name, pieces in Counter(trace.id for trace in stream).items() if pieces > 1]
    if broken:
        raise InputError(f"channel {broken[0]} has gaps or overlaps; join or trim it first")
    for trace in stream:
        quantity = _SAC_QUANTITIES.get(trace.stats.get("sac", {}).get("idep"))
        if quantity:
            raise not_acceleration(quantity)
    # Whole numbers are counts. Other values may already have been scaled, and only the user knows.
    are_counts = all((trace.data == np.round(trace.data)).all() for trace in stream)
    if inventory or (are_counts and not has_units):
        return [_calibrated(trace, path, inventory) for trace in stream]
    return [_channel(trace, trace.data.astype(float), None) for trace in stream]


def _stream(path: Path, kind: str) -> Any:
    try:
        import obspy
    except ImportError:
        raise InputError('reading it needs ObsPy; in the checkout, run: pip install ".[formats]"') from None
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return obspy.read(file, format=kind, check_compression=False)
    except Exception as error:  # ObsPy raises every kind
        raise InputError(f"it is damaged or cut short, as {kind}: {' '.join(str(error).split())[:200]}") from None


def _channel(trace: Any, values: Array, unit: str | None) -> RecordChannel:
    stats = trace.stats
    is_dated = stats.starttime.timestamp != 0  # ObsPy's default
    is_upright = stats.get("sac", {}).get("cmpinc") in (0, 180)  # degrees from straight up
    return RecordChannel(
        values,
        stats.delta,
        unit,
        stats.channel,
        direction=VERTICAL if is_upright else "",
        sensor=trace.id.strip("."),
        start=stats.starttime.datetime.replace(tzinfo=UTC) if is_dated else None,
    )


def _knet(trace: Any) -> RecordChannel:
    stats = trace.stats
    if "knet" not in stats:
        raise InputError("its header is cut short; download it again")
    count = round(stats.knet.duration * stats.sampling_rate)
    if stats.npts < count:
        raise truncated(stats.npts, count)
    values = (trace.data - trace.data.mean()) * stats.calib
    peak = StatedPeak(stats.knet.accmax / 100, 1e-5)  # printed in gal, to three decimals
    return _channel(trace, values, "m/s2")._replace(peak=peak)


def _calibrated(trace: Any, path: Path, inventory: Path | None) -> RecordChannel:
    """Counts over the channel's sensitivity, from the StationXML given or from one named for the station beside it."""
    stats = trace.stats
    candidates = [inventory] if inventory else sorted(path.parent.glob(f"*{glob.escape(stats.station)}*.xml"))
    for candidate in candidates:
        sensitivity = _sensitivity(trace, candidate)
        if sensitivity is None or not sensitivity.value:
            continue
        quantity = units.kind(sensitivity.input_units)
        if quantity not in (None, units.ACCELERATION):
            raise not_acceleration(str(quantity))
        values = (trace.data - trace.data.mean(dtype=float)) / sensitivity.value
        return _channel(trace, values, sensitivity.input_units)._replace(inventory=candidate)
    raise InputError(
        f"it holds counts, and no sensitivity of {trace.id} was found; give its StationXML file as inventory, "
        f"or put that beside it as {stats.network}.{stats.station}.xml"
    )


def _sensitivity(trace: Any, inventory: Path) -> Any:
    import obspy

    with inventory.open("rb") as file:
        try:
            stations = obspy.read_inventory(file, format="STATIONXML")
            return stations.get_response(trace.id, trace.stats.starttime).instrument_sensitivity
        except Exception:  # not StationXML, or not this channel's
            return None
