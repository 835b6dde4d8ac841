"""HDF5's Fletcher-32 checksum. Workers compute it here, where the library would do so in the one thread that writes."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

_WORDS = 256  # a block's weighted sum then fits 32 bits


@kernel
def fletcher32(words: Array) -> int:
    """The checksum of data viewed as little-endian uint16."""
    plain = weighted = np.uint64(0)
    for start in range(0, len(words), _WORDS):
        block = words[start : start + _WORDS]
        size = np.uint32(len(block))
        total = moment = np.uint32(0)
        for k in range(len(block)):
            total = np.uint32(total + block[k])
            moment = np.uint32(moment + np.uint32(size - np.uint32(k)) * np.uint32(block[k]))
        weighted += plain % np.uint64(65535) * size + moment
        plain += total
    return _reduced(np.int64(weighted)) << 16 | _reduced(np.int64(plain))


@kernel
def _reduced(total: np.int64) -> int:
    """HDF5 sums big-endian words, and swapping bytes multiplies by 256 modulo 65535. Only zero data sums to 0."""
    return int((total % 65535 * 256 + 65534) % 65535 + 1) if total else 0
