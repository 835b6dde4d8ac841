"""Compiled inner loops. They release the GIL, and are cached on disk.

A kernel works in arrays that its caller allocates. That lets numba leave out reference counting, which would cost
a quarter of the modal recurrence's time.
"""

import functools

import numba

_compile = functools.partial(numba.njit, cache=True, nogil=True, error_model="numpy", forceinline=True, _nrt=False)

kernel = _compile(fastmath={"contract"})
reduction = _compile(fastmath={"contract", "reassoc"})  # its sums may be taken in any order, so they vectorise
