"""With small matrices, a pool of BLAS threads only gets in its own way."""

import functools
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def _pools() -> ThreadpoolController:
    """Finding the libraries takes milliseconds. SciPy's is loaded first, or it would be missed for good."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    return _pools().limit(limits=1, user_api="blas")
