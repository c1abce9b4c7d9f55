"""Calls of kernels, written down so that another thread can make them without the interpreter.

Handing a call over through Python costs two turns of the interpreter lock, and waking a sleeping
core, which together take as long as a small kernel. Here the call lies in a slot: a row of words
with a function's address and its arguments, and afterwards its result. Each slot has a state, and
whichever thread first claims a waiting call makes it.
"""

from typing import Any

import numpy
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import ndarray

from at_allennlp.kernels.compiler import inner_kernel, kernel, uncached_kernel
from at_allennlp.kernels.vectors import call

SLOT_WORDS = 256
SHARING_SLOTS = 4  # A board's last ones are for kernels to offer calls in.
IDLE, URGENT, UNHURRIED, _RUNNING, _DONE, _FAILED = range(6)

Board = tuple[ndarray, ndarray]  # the states and the slots
NO_BOARD = numpy.empty(0, numpy.int64), numpy.empty((0, 0), numpy.int64)

_ENTRY = ir.FunctionType(ir.IntType(1), [cgutils.voidptr_t])  # true if the call failed
_NO_MEMORY = "A kernel could not allocate its arrays."  # They raise nothing else.


def _word(context: Any, builder: Any, kind: Any, array: Any, index: Any, content: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), content.as_pointer())


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """With arrays that count no references, since releasing one of Python's takes its lock."""
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(builder, kind, [_borrowed(context, builder, *x) for x in items])
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
        return array._getvalue()
    return value


def handing_over(function: Any) -> Any:
    """Gives `describe(slot, arguments)`, with which a kernel writes down a call of `function`."""

    @intrinsic
    def describe(typing_context: Any, slot: Any, arguments: Any) -> Any:
        function.compile(tuple(arguments))
        compiled = function.overloads[tuple(arguments)]

        def define_entry(context: Any, module: Any, given: Any) -> Any:
            entry = ir.Function(module, _ENTRY, module.get_unique_name("entry"))
            entry.linkage = "internal"
            builder = ir.IRBuilder(entry.append_basic_block())
            values = builder.load(builder.bitcast(entry.args[0], given.as_pointer()), align=8)
            status, result = context.call_internal_no_propagate(
                builder, compiled.fndesc, compiled.signature, cgutils.unpack_tuple(builder, values)
            )
            assert max(map(context.get_abi_sizeof, (given, result.type))) < 8 * SLOT_WORDS
            builder.store(result, builder.bitcast(entry.args[0], result.type.as_pointer()), align=8)
            builder.ret(status.is_error)
            return entry

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            context.add_linking_libs([compiled.library])
            given = _borrowed(context, builder, arguments, values[1])
            for index, part in enumerate(
                [define_entry(context, builder.module, given.type), given]
            ):
                place = _word(context, builder, slot, values[0], cgutils.intp_t(index), part.type)
                builder.store(part, place, align=8)

        return types.void(slot, arguments), generate

    return describe


@intrinsic
def _make_call(typing_context: Any, slot: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entry = _word(context, builder, slot, values[0], cgutils.intp_t(0), _ENTRY.as_pointer())
        arguments = _word(context, builder, slot, values[0], cgutils.intp_t(1), cgutils.int8_t)
        return builder.call(builder.load(entry), [arguments])

    return types.boolean(slot), generate


@intrinsic
def _read_result(typing_context: Any, slot: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _word(context, builder, slot, values[0], cgutils.intp_t(1), values[1].type)
        return builder.load(place, align=8)

    return like(slot, like), generate


@intrinsic
def _state(typing_context: Any, states: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _word(context, builder, states, values[0], values[1], ir.IntType(64))
        return builder.load_atomic(place, "acquire", 8)

    return types.int64(states, types.intp), generate


@intrinsic
def _change(typing_context: Any, states: Any, index: Any, old: Any, new: Any) -> Any:
    """Atomically. False if the state was not `old`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _word(context, builder, states, values[0], values[1], ir.IntType(64))
        return builder.extract_value(builder.cmpxchg(place, *values[2:], "seq_cst"), 1)

    return types.boolean(states, types.intp, types.int64, types.int64), generate


@intrinsic
def _give_way(typing_context: Any) -> Any:
    """To any other thread that wants this core."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        call(builder, "sched_yield", cgutils.int32_t)

    return types.void(), generate


@inner_kernel
def _claim(states: ndarray, slots: ndarray, index: int, waiting: int) -> bool:
    """Make a slot's call, if its state is `waiting`."""
    if _state(states, index) != waiting or not _change(states, index, waiting, _RUNNING):
        return False
    failed = _make_call(slots[index])
    return _change(states, index, _RUNNING, _FAILED if failed else _DONE)


@inner_kernel
def _claim_any(states: ndarray, slots: ndarray, waiting: int) -> bool:
    for index in range(len(states)):
        if _claim(states, slots, index, waiting):
            return True
    return False


@kernel
def serve(states: ndarray, slots: ndarray, patience: int) -> None:
    """Make the calls that are offered, urgent ones first, until `patience` looks find none."""
    looks = 0
    while looks < patience:
        if _claim_any(states, slots, URGENT) or _claim_any(states, slots, UNHURRIED):
            looks = 0
        else:
            looks += 1
            _give_way()


@inner_kernel
def make_urgent_calls(board: Board) -> None:
    """For a long unhurried call, which would otherwise keep them waiting."""
    while _claim_any(board[0], board[1], URGENT):
        pass


@kernel
def offer(states: ndarray, index: int, urgency: int) -> None:
    _change(states, index, IDLE, urgency)


@kernel
def finish(states: ndarray, slots: ndarray, index: int, urgency: int, like: Any) -> Any:
    """Make an offered call, or others as urgent while it runs. Its result is typed as `like`."""
    while _state(states, index) < _DONE:
        if not (_claim(states, slots, index, urgency) or _claim_any(states, slots, urgency)):
            _give_way()
    if _change(states, index, _FAILED, IDLE):
        raise MemoryError(_NO_MEMORY)
    _change(states, index, _DONE, IDLE)
    return _read_result(slots[index], like)


def sharing(function: Any) -> Any:
    """Gives `share(board, arguments)`, with which a kernel lets an idle core join in a call.

    Both cores then call `function(taken, *arguments)`, which goes through the parts of its work in
    order, and does those that it can `take`.
    """
    describe = handing_over(function)

    @uncached_kernel
    def share(board: Board, arguments: tuple) -> None:
        written = numpy.zeros(SLOT_WORDS + 1, numpy.int64)
        describe(written, (written[SLOT_WORDS:],) + arguments)
        _make_shared_call(board[0], board[1], written)

    return share


@inner_kernel
def take(taken: ndarray, part: int) -> bool:
    """False if the other core has this part."""
    return _change(taken, 0, part, part + 1)


@kernel
def _make_shared_call(states: ndarray, slots: ndarray, written: ndarray) -> None:
    index = max(len(states) - SHARING_SLOTS, 0)
    while index < len(states) and not _change(states, index, IDLE, _RUNNING):
        index += 1
    is_offered = index < len(states)
    if is_offered:
        for word in range(SLOT_WORDS):
            slots[index, word] = written[word]
        _change(states, index, _RUNNING, URGENT)
    failed = _make_call(written)
    if is_offered:  # Even after a failure, as the other core may be using the arguments.
        finish(states, slots, index, URGENT, None)
    if failed:
        raise MemoryError(_NO_MEMORY)
