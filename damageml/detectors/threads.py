"""The matrices here are small, so NumPy's and SciPy's pools of BLAS threads would only get in each other's way."""

import functools
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    return _pools().limit(limits=1, user_api="blas")
