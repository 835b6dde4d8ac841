"""MATLAB's .mat files."""

from pathlib import Path
from typing import Any

from structsim.errors import InputError

_HDF5_VERSION = 2  # SciPy's number for -v7.3 files, which it does not read


def read_matlab(path: Path) -> dict[str, Any]:
    """A file's variables by name, with structs as dicts."""
    import scipy.io

    major_version, _ = scipy.io.matlab.matfile_version(path)
    if major_version < _HDF5_VERSION:
        return dict(scipy.io.loadmat(path, simplify_cells=True, spmatrix=False))
    try:
        from pymatreader import read_mat
    except ImportError:
        raise InputError(
            'MATLAB\'s -v7.3 files need pymatreader; in the checkout, run: pip install ".[formats]"'
        ) from None
    return dict(read_mat(path))
