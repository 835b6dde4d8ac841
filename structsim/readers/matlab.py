"""MATLAB's .mat files."""

from pathlib import Path
from typing import Any

from structsim.errors import InputError


def read_matlab(path: Path) -> dict[str, Any]:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] < 2:
        return dict(scipy.io.loadmat(path, simplify_cells=True, spmatrix=False))
    try:
        from pymatreader import read_mat
    except ImportError:
        raise InputError(
            'MATLAB\'s -v7.3 files need pymatreader; in the checkout, run: pip install ".[formats]"'
        ) from None
    return dict(read_mat(path))
