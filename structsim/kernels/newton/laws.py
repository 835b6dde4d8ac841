"""A law as a C function that works on rows of LANES fibres.

The solver calls laws through pointers, so it is compiled once, whatever laws there are. Each law is compiled by itself
when a structure first uses it. Constants and states lie field by field, with LANES values to a field, so that the loop
over a row vectorises.
"""

import ctypes
import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numba import types

from structsim.kernels import kernel
from structsim.kernels.compiler import reachable_sources
from structsim.kernels.simd import LANES
from structsim.kernels.simd.kinds import intrinsic

# The arguments: constants, committed states, trial states, strains, stresses, tangents, the count of rows, and dt.
_POINTERS = 6
_SIGNATURE = types.void(*[types.CPointer(types.float64)] * _POINTERS, types.int64, types.float64)
LawFunction = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_double)] * _POINTERS, ctypes.c_int64, ctypes.c_double)

_UNUSED = LawFunction(lambda *arguments: None)
_TABLE = 16  # a table's length is part of the solver's signature, so it is a multiple of this


def _field_addresses(builder: Any, values: Any, first: Any, count: int) -> list[Any]:
    return [builder.gep(values, [builder.add(first, first.type(field * LANES))]) for field in range(count)]


@intrinsic
def _read(_: Any, template: Any, values: Any, first: Any) -> Any:
    """A NamedTuple of the template's kind, from one lane of its fields. numba has no loop that builds a tuple."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _field_addresses(builder, args[1], args[2], len(template))
        return context.make_tuple(builder, template, [builder.load(address) for address in addresses])

    return template(template, values, types.intp), emit


@intrinsic
def _write(_: Any, state: Any, values: Any, first: Any) -> Any:
    """The reverse of `_read`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for field, address in enumerate(_field_addresses(builder, args[1], args[2], len(state))):
            builder.store(builder.extract_value(args[0], field), address)

    return types.void(state, values, types.intp), emit


@functools.cache
def trial_function(trial: Any, constants_type: Any, state_type: Any) -> Any:
    """It writes the stresses, tangents and trial states that the strains give."""
    any_constants = _zeros(constants_type)
    any_state = _zeros(state_type)
    fields = len(any_state)

    def rows(constants: Any, old: Any, new: Any, strain: Any, stress: Any, tangent: Any, count: int, dt: float) -> None:
        for row in range(count):
            for lane in range(LANES):
                fibre = row * LANES + lane
                first = row * fields * LANES + lane
                law = _read(any_constants, constants, lane)
                stress[fibre], tangent[fibre], state = trial(law, _read(any_state, old, first), strain[fibre], dt)
                _write(state, new, first)

    return _c_function(rows, trial)


@functools.cache
def unloading_function(unloading_stiffness: Any, constants_type: Any, state_type: Any) -> Any:
    """In place of the tangents, it writes the stiffnesses that small vibrations about the committed states feel."""
    any_constants = _zeros(constants_type)
    any_state = _zeros(state_type)
    fields = len(any_state)

    def rows(constants: Any, old: Any, new: Any, strain: Any, stress: Any, tangent: Any, count: int, dt: float) -> None:
        for fibre in range(count * LANES):
            row, lane = divmod(fibre, LANES)
            state = _read(any_state, old, row * fields * LANES + lane)
            tangent[fibre] = unloading_stiffness(_read(any_constants, constants, lane), state)

    return _c_function(rows, unloading_stiffness)


def function_table(functions: Sequence[Any]) -> tuple[Any, ...]:
    """The functions as the solver takes them, with the spare places filled."""
    spare = _TABLE - len(functions) % _TABLE
    return (*functions, *[_UNUSED] * spare)


def _zeros(tuple_type: Any) -> Any:
    return tuple_type(*[0.0] * len(tuple_type._fields))


_COMPILED: list[Any] = []  # a pointer does not keep its machine code alive


def _c_function(rows: Callable[..., None], of_law: Any) -> Any:
    """Compile a loop around one of a law's kernels. Its name in the cache follows the law's source."""
    source = Path(inspect.getfile(of_law.py_func))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(reachable_sources(source))))
    rows.__name__ = rows.__qualname__ = f"{source.stem}_{of_law.__name__}_{digest.hexdigest()[:8]}"
    dispatcher = kernel(rows)
    dispatcher.compile(_SIGNATURE)
    _COMPILED.append(dispatcher)
    return LawFunction(types.CompileResultWAP(dispatcher.overloads[_SIGNATURE.args]).__wrapper_address__())
