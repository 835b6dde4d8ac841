"""The kernels' cache on disk, the checks of the vector operations, and the private APIs that both rest on."""

import ast
import errno
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching

import structsim
from structsim.kernels import compiler, kernel
from structsim.kernels.simd import LANES, load, prefetch, splat, store, total, transpose

PACKAGE = Path(structsim.__file__).parent


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Gives one small kernel anew at each call, as a new process would see it. Its cache is under tmp_path."""
    source = tmp_path / "doubling.py"
    source.write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "doubling", raising=False)
    function = importlib.import_module("doubling").double
    return lambda: kernel(function)


def came_from_the_cache(function):
    assert function(1.5) == 3
    return bool(function.stats.cache_hits)


def test_each_signature_is_compiled_once(fresh_kernel):
    assert not came_from_the_cache(fresh_kernel())
    assert type(fresh_kernel()(2)) is int
    assert came_from_the_cache(fresh_kernel())


def test_a_change_of_a_constant_in_another_module_reaches_the_machine_code(tmp_path):
    folder = tmp_path / "structsim" / "kernels"
    folder.mkdir(parents=True)
    for name in ("__init__.py", "compiler.py"):
        shutil.copy(PACKAGE / "kernels" / name, folder)
    (folder.parent / "__init__.py").touch()
    (folder / "inner.py").write_text(
        "from structsim.kernels import kernel\nfrom structsim.factor import FACTOR\n"
        "@kernel\ndef scaled(x): return FACTOR * x\n"
    )
    (folder / "outer.py").write_text(
        "from structsim.kernels import inner, kernel\n@kernel\ndef answer(): return inner.scaled(10)\n"
    )

    def answer_and_cache_hits(factor):
        (folder.parent / "factor.py").write_text(f"FACTOR = {factor}\n")
        script = "from structsim.kernels.outer import answer; print(answer(), len(answer.stats.cache_hits))"
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, env=environment).split()

    assert answer_and_cache_hits(2) == [b"20", b"0"]
    assert answer_and_cache_hits(2) == [b"20", b"1"]
    assert answer_and_cache_hits(3) == [b"30", b"0"]
    assert len(list((tmp_path / "cache").rglob("outer.*"))) == 1


def imported_names(path):
    """The full name of everything that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_stamp_follows_every_import_that_pythons_parser_finds():
    for path in (PACKAGE / "kernels").rglob("*.py"):
        importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
        ours = [name for name in imported_names(path) if name.startswith("structsim") and name in sys.modules]
        assert {Path(sys.modules[name].__file__) for name in ours} <= compiler.reachable_sources(path), path


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-900] + bytes(100) + content[-800:-1] + b"x",
    ],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_cache_file_is_replaced(fresh_kernel, tmp_path, spoil):
    fresh_kernel()(1.5)
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(spoil(path.read_bytes()))
    assert not came_from_the_cache(fresh_kernel())
    assert came_from_the_cache(fresh_kernel())


def test_a_cache_file_that_can_be_neither_read_nor_replaced_is_done_without(fresh_kernel, tmp_path):
    fresh_kernel()(1.5)
    (path,) = tmp_path.rglob("*.nbc")
    path.unlink()
    path.mkdir()
    assert not came_from_the_cache(fresh_kernel())


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_full_disk_stops_nothing(fresh_kernel, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", failing(errno.ENOSPC))
    assert not came_from_the_cache(fresh_kernel())
    assert not came_from_the_cache(fresh_kernel())


def test_read_only_folders_stop_nothing(fresh_kernel, monkeypatch):
    defined_before = fresh_kernel()
    monkeypatch.setattr(os, "makedirs", failing(errno.EROFS))
    assert not came_from_the_cache(defined_before)
    assert not came_from_the_cache(fresh_kernel())


def test_numba_still_has_the_private_parts_that_the_compiler_uses(fresh_kernel):
    function = fresh_kernel()
    assert isinstance(numba.njit(cache=True)(function.py_func)._cache, caching.FunctionCache)
    theirs = caching.FunctionCache(function.py_func)
    assert list(inspect.signature(theirs.save_overload).parameters) == ["sig", "data"]
    assert list(inspect.signature(theirs._cache_file.load).parameters) == ["key"]
    assert list(inspect.signature(theirs._cache_file.save).parameters) == ["key", "data"]
    codegen = function.targetctx.codegen()
    signature, processor, _ = theirs._index_key((numba.float64,), codegen)
    assert (signature, processor) == ((numba.float64,), codegen.magic_tuple())


def test_a_kernel_that_only_others_call_gets_no_machine_code_of_its_own(fresh_kernel):
    inner = fresh_kernel()
    outer = numba.njit(lambda x: inner(x) + 1)
    assert outer(1.5) == 4
    assert not inner.overloads
    assert inner(1.5) == 3


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_is_told_once_of_a_long_compilation(fresh_kernel, monkeypatch, capsys, terminal):
    monkeypatch.setattr(compiler, "_PATIENCE", 0)
    monkeypatch.setattr(compiler._Kernel, "_announced", False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    function = fresh_kernel()
    function(1.5)
    function(1)
    assert capsys.readouterr().err.count("Compiling") == terminal


def test_the_option_nrt_still_turns_off_reference_counting(fresh_kernel):
    function = fresh_kernel()
    function(1.5)
    (compiled,) = function.overloads.values()
    assert not compiled.target_context.enable_nrt


def test_numba_and_llvmlite_are_each_reached_into_from_one_place():
    def importers(pattern):
        files = [path for package in (PACKAGE, PACKAGE.with_name("damageml")) for path in package.rglob("*.py")]
        return {
            "simd" if path.parent.name == "simd" else path.name
            for path in files
            if re.search(rf"^\s*(from|import) {pattern}", path.read_text("utf-8"), re.M)
        }

    assert importers("numba") == {"compiler.py", "simd", "laws.py"}  # the last takes only its public types
    assert importers(r"numba\.core") == {"compiler.py"}
    assert importers(r"llvmlite(\.| import)") == {"simd"}


@numba.njit
def loaded_sum(array, index):
    return total(load(array, index))


@numba.njit
def store_ones(array, index):
    store(array, index, splat(1.0))
    prefetch(array, index)


@numba.njit
def transposed(array, index):
    transpose(array, index)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_vectors_reach_memory_through_numbas_make_array_and_get_data_type(dtype):
    array = np.arange(3.0 * LANES, dtype=dtype).reshape(3, LANES)
    assert loaded_sum(array, 5) == array.ravel()[5 : 5 + LANES].sum()
    expected = array.copy()
    expected.ravel()[7 : 7 + LANES] = 1
    store_ones(array, 7)
    np.testing.assert_array_equal(array, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_tile_is_transposed_in_either_precision(dtype):
    tile = np.arange(LANES * LANES, dtype=dtype).reshape(LANES, LANES)
    expected = tile.T.copy()
    transposed(tile, 0)
    np.testing.assert_array_equal(tile, expected)


def locked(array):
    array.flags.writeable = False
    return array


TILE = (LANES, LANES)


@pytest.mark.parametrize(
    ("operation", "array", "index", "need"),
    [
        (loaded_sum, np.zeros(TILE, np.int64), 0, "an array of float64 or float32"),
        (loaded_sum, np.zeros(TILE, complex), 0, "an array of float64 or float32"),
        (loaded_sum, np.zeros(TILE, order="F"), 0, "an aligned, C-contiguous array"),
        (loaded_sum, np.zeros(2 * LANES)[::2], 0, "an aligned, C-contiguous array"),
        (loaded_sum, np.zeros(()), 0, "an array of at least one dimension"),
        (loaded_sum, np.zeros(TILE), 0.5, "one whole number as its index"),
        (loaded_sum, np.zeros(TILE), (1, 0), "one whole number as its index"),
        (store_ones, np.zeros(TILE, np.int32), 0, "an array of float64 or float32"),
        (store_ones, np.zeros(TILE)[:, 1:], 0, "an aligned, C-contiguous array"),
        (store_ones, locked(np.zeros(TILE)), 0, "a writable array"),
        (transposed, np.zeros(TILE, np.int32), 0, "an array of float64 or float32"),
    ],
)
def test_a_vector_access_refuses_an_array_that_it_would_misread(operation, array, index, need):
    with pytest.raises(numba.TypingError, match=f"needs {need}"):
        operation(array, index)
