"""Multiply many rows by a matrix, and skip its zeros, which are nearly half of the step's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from surprise_monitor.graph.native.lanes import FLOAT, INDEX, INT, POINTER, Lanes, typed

SUMS = 12  # vectors summed at once: with their factors, they fill the 16 registers of AVX2
_FULL = 0.25  # of the fullest column's entries
_WASTE = 1.15  # two panels that share their loads are worth this many more multiplications


class Panel(NamedTuple):
    """Some columns of a matrix, less the rows that are zero in all of them."""

    start: int
    rows: np.ndarray
    weights: np.ndarray


def column_order(matrix: np.ndarray) -> np.ndarray:
    """Put the full columns side by side, so that no panel is multiplied for the sake of a few."""
    entries = np.count_nonzero(matrix, axis=0)
    return np.argsort(entries < _FULL * entries.max(), kind="stable")


def panels(matrix: np.ndarray, lanes: int) -> Iterator[Panel]:
    """Cut a matrix into panels that are one or two vectors wide."""
    matrix, start = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % lanes))), 0
    while start < matrix.shape[1]:
        used = [matrix[:, at : at + lanes].any(axis=1) for at in (start, start + lanes)]
        together = 2 * (used[0] | used[1]).sum() <= _WASTE * np.sum(used)
        width = 2 * lanes if together and start + lanes < matrix.shape[1] else lanes
        columns = matrix[:, start : start + width]
        # A panel of zeros keeps one row, so that its result is written.
        rows = np.flatnonzero(columns.any(axis=1)) if columns.any() else np.zeros(1)
        yield Panel(start, rows.astype(np.int32), columns[rows.astype(int)])
        start += width


@contextmanager
def counting(code: Lanes, stop: Any) -> Iterator[Any]:
    """Repeat what is built inside, for each index below `stop`, and at least once."""
    before, body = code.block, code.append_basic_block()
    code.branch(body)
    code.position_at_end(body)
    index = code.phi(INDEX)
    index.add_incoming(INDEX(0), before)
    yield index
    following, after = code.add(index, INDEX(1)), code.append_basic_block()
    index.add_incoming(following, code.block)
    code.cbranch(code.icmp_signed("<", following, stop), body, after)
    code.position_at_end(after)


def panel_product(module: ir.Module, lanes: int, width: int, stride: int) -> ir.Function:
    """Build `product(factors, results, count, weights, rows, depth)` for panels of one width.

    The `count` factors and results lie `stride` floats apart. It may run on past them by a few.
    """
    signature = ir.FunctionType(ir.VoidType(), [POINTER, POINTER, INDEX, POINTER, POINTER, INDEX])
    function = ir.Function(module, signature, f"product_{width}")
    function.attributes.add("noinline")
    factors, results, count, *panel = function.args
    code = Lanes(entry := function.append_basic_block())
    code.branch(choice := function.append_basic_block())
    code.position_at_end(choice)
    done = code.phi(INDEX)
    done.add_incoming(INDEX(0), entry)
    left, offset = code.sub(count, done), code.mul(done, INDEX(stride))
    most = SUMS * lanes // width
    # Each height of tile is taken while the next lower one would not finish the rows.
    heights = [most, most * 2 // 3, most // 3]
    for height, lower in zip(heights, [*heights[1:], 0], strict=True):
        tile, other = function.append_basic_block(), function.append_basic_block()
        code.cbranch(code.icmp_signed(">", left, INDEX(lower)), tile, other)
        code.position_at_end(tile)
        starts = code.at(factors, offset), code.at(results, offset)
        _tile(code, *starts, np.arange(height) * stride, typed(FLOAT, width), *panel)
        done.add_incoming(code.add(done, INDEX(height)), code.block)
        code.branch(choice)
        code.position_at_end(other)
    code.ret_void()
    return function


def _tile(
    code: Lanes,
    factors: Any,
    results: Any,
    offsets: np.ndarray,
    vector: Any,
    weights: Any,
    rows: Any,
    depth: Any,
) -> None:
    before, totals = code.block, []
    with counting(code, depth) as step:
        sums = [code.phi(vector) for _ in offsets]
        column = code.at(factors, code.sext(code.load(code.at(rows, step), typ=INT), INDEX))
        row = code.load(code.gep(weights, [step], source_etype=vector), align=4, typ=vector)
        for offset, total in zip(offsets, sums, strict=True):
            factor = code.load(code.at(column, offset), typ=FLOAT)
            totals.append(code.apply("add", code.apply("multiply", row, factor), total))
            total.add_incoming(vector(None), before)
            total.add_incoming(totals[-1], code.block)
    for offset, total in zip(offsets, totals, strict=True):
        code.store(total, code.at(results, offset), align=4)
