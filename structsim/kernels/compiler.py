"""numba's compiler and its cache on disk. No other module uses a private part of numba.

numba's own cache is stamped by a kernel's file alone, although the machine code also holds every kernel that it calls
and every constant that it reads. It also stops the program when a file cannot be read or written. So we keep its
choice of folder and its way of packing machine code, and replace its files.

numba also makes every kernel that another one calls into machine code of its own, with wrappers for Python, although
it is only ever inlined. That was most of the time of compiling. So a kernel that calls another gets a twin of it,
which stops at LLVM's intermediate code.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.datamodel.models import TupleModel
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]  # the folder that holds the package
# The module and the names of `from structsim... import ...`. Parsing whole files would slow every start.
_IMPORT = re.compile(r"^from (structsim[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_SEAL_BYTES = hashlib.sha256().digest_size
_PATIENCE = 1.5  # s of compiling, after which a terminal is told why nothing happens
_COMPILING = "Compiling for this processor. It is done once, and kept for later runs."


def compiled(function: Callable[..., Any], fastmath: set[str]) -> Any:
    """The function as a kernel. `fastmath` names the liberties that LLVM may take with its arithmetic."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",  # a division by zero gives infinity, so no test guards each one
        "forceinline": True,
        "_nrt": False,  # no reference counting, and so no allocation
        "fastmath": fastmath,
        "nopython": True,
    }
    dispatcher: Any = _Kernel(function, targetoptions=options)
    # numba raises RuntimeError if it finds no folder to write in. The kernel is then compiled in every process.
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def processor_has(feature: str) -> bool:
    """Whether kernels are compiled for a processor with this feature, by LLVM's name for it."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return f"+{feature}" in features.split(",")


class _Kernel(CPUDispatcher):
    """A kernel, as Python calls it."""

    _announced = False

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """What another kernel sees of it."""
        self._twin = _Inlined(self.py_func, targetoptions=dict(self.targetoptions), pipeline_class=_InlinedCompiler)
        return numba.types.Dispatcher(self._twin)

    def compile(self, sig: Any) -> Any:
        notice = threading.Timer(_PATIENCE, self._announce)
        notice.start()
        try:
            return super().compile(sig)
        finally:
            notice.cancel()

    @staticmethod
    def _announce() -> None:
        if sys.stderr and sys.stderr.isatty() and not _Kernel._announced:
            _Kernel._announced = True
            print(_COMPILING, file=sys.stderr)


class _Inlined(CPUDispatcher):
    """A kernel, as other kernels call it. It has no machine code, so Python gets no way into it."""

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres


class _InlinedCompiler(Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.flags.no_cpython_wrapper = True
        state.flags.no_cfunc_wrapper = True
        state.library = _IntermediateCode(state.targetctx.codegen(), func.__qualname__)
        result = super().compile_extra(func)._replace(entry_point=object())  # numba finds a callee's code by this key
        state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _IntermediateCode(JITCodeLibrary):
    """It is optimised, and becomes machine code, as a part of the kernel that Python calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeTuple(TupleModel):
    """A named tuple that is passed as one value. numba would pass each field of each array, by the hundred."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


@numba.extending.register_model(numba.types.NamedTuple)
def _tuple_model(manager: Any, numba_type: Any) -> Any:
    """Other packages' tuples keep numba's own."""
    is_ours = numba_type.instance_class.__module__.startswith("structsim.")
    return (_WholeTuple if is_ours else TupleModel)(manager, numba_type)


class _KernelCache(FunctionCache):
    """numba's cache of one function, in our files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        self._cache_file = _SealedFiles(Path(self.cache_path), f"{source.stem}.{function.__name__}", _stamp(source))

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # the disk is full, or the folder has become read-only
            super().save_overload(sig, data)


class _SealedFiles:
    """A file for each signature of a kernel: a seal, then the machine code.

    The seal is a digest of that code and of its sources. So one test turns away a file that is out of date, cut
    short, damaged, or still being written by another process.
    """

    def __init__(self, folder: Path, name: str, stamp: bytes) -> None:
        self._folder = folder
        self._name = name
        self._stamp = stamp

    def load(self, key: Any) -> Any:
        """What `save` was given, or None if the kernel must be compiled."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        code = content[_SEAL_BYTES:]
        if content[:_SEAL_BYTES] != self._seal(code):
            return None
        return pickle.loads(code)

    def save(self, key: Any, data: Any) -> None:
        code = dumps(data)
        path = self._path(key)
        path.unlink(missing_ok=True)  # it may be another user's, and closed to us
        path.write_bytes(self._seal(code) + code)

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + code).digest()

    def _path(self, key: Any) -> Path:
        """The name does not depend on the sources, so an upgrade replaces the old files."""
        signature, processor, _ = key
        variant = hashlib.sha256(f"{signature} {processor}".encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{sys.implementation.cache_tag}.{variant}.nbc"


@functools.cache
def _stamp(source: Path) -> bytes:
    """A digest of all that decides the machine code of a file's kernels."""
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    for path in sorted(reachable_sources(source)):
        digest.update(_text(path).encode())
    return digest.digest()


def reachable_sources(source: Path) -> set[Path]:
    """The file, and every file of the package that it imports, directly or through others."""
    found = set()
    pending = {source}
    while pending:
        path = pending.pop()
        found.add(path)
        pending |= _imported_files(path) - found
    return found


@functools.cache
def _imported_files(source: Path) -> frozenset[Path]:
    files = set()
    for module, names in _IMPORT.findall(_text(source)):
        place = _ROOT.joinpath(*module.split("."))
        files.add(_module_file(place))
        if place.is_dir():  # what is imported from a package may be one of its modules
            files.update(_module_file(place / name) for name in re.findall(r"\w+", names))
    return frozenset(path for path in files if path.is_file())


def _module_file(place: Path) -> Path:
    return place / "__init__.py" if place.is_dir() else place.with_suffix(".py")


@functools.cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8")
