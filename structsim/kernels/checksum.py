"""HDF5's Fletcher-32 checksum. Workers compute it here, where the library would do so in the one thread that writes."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

_WORDS = 256  # a block's weighted sum then fits 32 bits
_MODULUS = 65535


@kernel
def fletcher32(words: Array) -> int:
    """The checksum of data viewed as little-endian uint16.

    It joins two sums modulo 65535: that of the words, and that of each word times the number of words from it on.
    """
    plain = weighted = np.uint64(0)
    for start in range(0, len(words), _WORDS):
        block = words[start : start + _WORDS]
        size = np.uint32(len(block))
        total = moment = np.uint32(0)
        for k in range(len(block)):
            weight = np.uint32(size - np.uint32(k))
            total = np.uint32(total + block[k])
            moment = np.uint32(moment + weight * np.uint32(block[k]))
        weighted += plain % np.uint64(_MODULUS) * size + moment
        plain += total
    return _reduced(np.int64(weighted)) << 16 | _reduced(np.int64(plain))


@kernel
def _reduced(total: np.int64) -> int:
    """HDF5 sums big-endian words, and swapping bytes multiplies by 256 modulo 65535. Only zero data sums to 0."""
    if total == 0:
        return 0
    swapped = total % _MODULUS * 256
    return int((swapped + _MODULUS - 1) % _MODULUS + 1)  # from 1 to the modulus
