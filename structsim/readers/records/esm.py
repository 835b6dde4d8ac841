"""The ASCII files of the Engineering Strong Motion database and of ITACA: lines of "KEY: value", then the samples."""

import re
from itertools import takewhile

from structsim.errors import InputError
from structsim.readers.clocks import utc_moment
from structsim.readers.records.channel import NUMBER, RecordChannel, free_format, not_acceleration, stated_peak

_SAMPLE_LINE = re.compile(rf"\s*{NUMBER}(\s+{NUMBER})?\s*")
_MOMENT = re.compile(r"(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d(?:\.\d+)?)")


def recognises(lines: list[str]) -> bool:
    return lines[0].upper().startswith("EVENT_NAME:")


def read(lines: list[str]) -> list[RecordChannel]:
    top = list(takewhile(lambda line: not _SAMPLE_LINE.fullmatch(line), lines))
    header = {key.strip().upper(): value.strip() for key, _, value in (line.partition(":") for line in top)}
    quantity = header.get("DATA_TYPE", "ACCELERATION")
    if quantity.upper() != "ACCELERATION":
        raise not_acceleration(quantity.lower())
    try:
        count = int(header["NDATA"])
        dt = float(header["SAMPLING_INTERVAL_S"])
    except (KeyError, ValueError):
        raise InputError("its header is cut short, or lacks NDATA or SAMPLING_INTERVAL_S") from None
    codes = [header.get(key, "") for key in ("NETWORK", "STATION_CODE", "LOCATION", "STREAM")]
    moment = _MOMENT.match(header.get("DATE_TIME_FIRST_SAMPLE_YYYYMMDD_HHMMSS", ""))
    channel = RecordChannel(
        free_format(lines[len(top) :], count),
        dt,
        header.get("UNITS") or None,
        header.get("STREAM", ""),
        stated_peak(header.get("PGA_CM/S^2")),
        sensor=".".join(codes).strip("."),
        start=utc_moment(*map(float, moment.groups())) if moment else None,
    )
    return [channel]
