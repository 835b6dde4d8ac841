"""Compiled inner loops. They release the GIL, and are cached on disk."""

import numba

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
