"""The ASCII files of the Engineering Strong Motion database and of ITACA: lines of "KEY: value", then the samples."""

import re
from itertools import takewhile

from structsim.errors import InputError
from structsim.readers.records.channel import NUMBER, Channel, free_format, not_acceleration, stated_peak


def read(lines: list[str]) -> list[Channel] | None:
    if not lines[0].upper().startswith("EVENT_NAME:"):
        return None
    top = list(takewhile(lambda line: not re.fullmatch(rf"\s*{NUMBER}(\s+{NUMBER})?\s*", line), lines))
    header = {key.strip().upper(): value.strip() for key, _, value in (line.partition(":") for line in top)}
    if (quantity := header.get("DATA_TYPE", "ACCELERATION")).upper() != "ACCELERATION":
        raise not_acceleration(quantity)
    try:
        count, dt = int(header["NDATA"]), float(header["SAMPLING_INTERVAL_S"])
    except (KeyError, ValueError):
        raise InputError("its header is cut short, or lacks NDATA or SAMPLING_INTERVAL_S") from None
    values = free_format(lines[len(top) :], count)
    peak = stated_peak(header.get("PGA_CM/S^2"))
    return [Channel(values, dt, header.get("UNITS") or None, header.get("STREAM", ""), *peak)]
