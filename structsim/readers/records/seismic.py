"""K-NET, KiK-net, miniSEED and SAC, through ObsPy."""

import glob
import re
import struct
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from structsim import units
from structsim.errors import InputError
from structsim.readers.records.channel import Channel, not_acceleration, truncated

_SAC_QUANTITIES = {6: "displacement", 7: "velocity"}


def format_of(path: Path) -> str | None:
    """ObsPy's name for the file's format. Told so, it never tries its other readers, one of which unpickles."""
    with path.open("rb") as file:
        start = file.read(632)
    if start.startswith(b"Origin Time"):
        return "KNET"
    if re.match(rb"[\d \0]{6}[DRQMV][ \0]", start) and b"\0" in start:
        return "MSEED"
    if len(start) == 632 and {struct.unpack_from(order + "i", start, 304)[0] for order in "<>"} & {6, 7}:
        return "SAC"  # its header version
    return None


def read(path: Path, kind: str, inventory: Path | None, *, has_units: bool) -> list[Channel]:
    try:
        import obspy
    except ImportError:
        raise InputError('reading it needs ObsPy; in the checkout, run: pip install ".[formats]"') from None
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stream = obspy.read(file, format=kind, check_compression=False)
    except Exception as error:  # ObsPy raises every kind
        raise InputError(f"it is damaged or cut short, as {kind}: {' '.join(str(error).split())[:200]}") from None
    if kind == "KNET":
        return [_knet(trace) for trace in stream]
    if kind == "MSEED" and path.stat().st_size % min(trace.stats.mseed.record_length for trace in stream):
        raise InputError("it is cut short in the middle of a miniSEED record; download it again")
    if broken := [name for name, pieces in Counter(trace.id for trace in stream).items() if pieces > 1]:
        raise InputError(f"channel {broken[0]} has gaps or overlaps; join or trim it first")
    for trace in stream:
        if quantity := _SAC_QUANTITIES.get(trace.stats.get("sac", {}).get("idep")):
            raise not_acceleration(quantity)
    # Whole numbers are counts. Other values may already have been scaled, and only the user knows.
    counts = all((trace.data == np.round(trace.data)).all() for trace in stream)
    if inventory or (counts and not has_units):
        return [_calibrated(trace, path, inventory) for trace in stream]
    return [Channel(trace.data.astype(float), trace.stats.delta, None, trace.stats.channel) for trace in stream]


def _knet(trace: Any) -> Channel:
    stats = trace.stats
    if "knet" not in stats:
        raise InputError("its header is cut short; download it again")
    if stats.npts < (count := round(stats.knet.duration * stats.sampling_rate)):
        raise truncated(stats.npts, count)
    values = (trace.data - trace.data.mean()) * stats.calib
    return Channel(values, stats.delta, "m/s2", stats.channel, stats.knet.accmax / 100, 1e-5)


def _calibrated(trace: Any, path: Path, inventory: Path | None) -> Channel:
    """Counts over the channel's sensitivity, from the StationXML given or from one named for the station beside it."""
    import obspy

    stats = trace.stats
    for candidate in [inventory] if inventory else sorted(path.parent.glob(f"*{glob.escape(stats.station)}*.xml")):
        with candidate.open("rb") as file:
            try:
                response = obspy.read_inventory(file, format="STATIONXML").get_response(trace.id, stats.starttime)
                value, unit = response.instrument_sensitivity.value, response.instrument_sensitivity.input_units
            except Exception:  # not StationXML, or not this channel's
                continue
        if (quantity := units.kind(unit)) in ("velocity", "displacement"):
            raise not_acceleration(str(quantity))
        return Channel((trace.data - trace.data.mean(dtype=float)) / value, stats.delta, unit, stats.channel)
    raise InputError(
        f"it holds counts, and no sensitivity of {trace.id} was found; give its StationXML file as inventory, "
        f"or put that beside it as {stats.network}.{stats.station}.xml"
    )
