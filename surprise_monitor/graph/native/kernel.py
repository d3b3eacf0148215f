"""Compile a program into one function that takes many rows through the step."""

from __future__ import annotations

import ctypes
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from llvmlite import binding, ir

from surprise_monitor.graph.native.lanes import FLOAT, INDEX, POINTER, Lanes
from surprise_monitor.graph.native.plan import LINE, Plan, whole_lines
from surprise_monitor.graph.native.products import (
    SUMS,
    column_order,
    counting,
    panel_product,
    panels,
)
from surprise_monitor.graph.native.row import Row
from surprise_monitor.graph.nodes import Node
from surprise_monitor.graph.recorder import Program

BLOCK = 36  # rows that share one pass over the weights; more would push those out of the cache
MARGIN = 4 * LINE  # a load may reach this far beyond the values that it needs


def aligned(*shape: int) -> np.ndarray:
    """Return zeros that start on a cache line, and have a margin on either side."""
    size = int(np.prod(shape))
    room = np.zeros(size + 3 * MARGIN, np.float32)
    start = MARGIN + -room.ctypes.data // room.itemsize % LINE
    return room[start : start + size].reshape(shape)


def host_lanes() -> int:
    features = binding.get_host_cpu_features()
    return 16 if features.get("avx512f") else 8 if features.get("avx") else 4


class Kernel:
    """`run(constants, frames, state, state_step, first, step, count, *arrays)` takes addresses.

    It takes the rows `first`, `first + step`, ... of the `arrays`, which are the inputs and then
    the outputs. The rows are either robots, whose states lie `state_step` floats apart, or else,
    if that is 0, one robot's steps in order.

    Attributes:
        widths: Those of the arrays, by name.
    """

    def __init__(self, program: Program, period: int, lanes: int | None = None) -> None:
        self.plan, self._lanes, self._period = Plan(program), lanes or host_lanes(), period
        ends = [node for node in program.nodes if node.op in ("input", "output")]
        self.widths = {node.data: node.width for node in ends}
        self._module = ir.Module()
        self._products = {
            width: panel_product(self._module, self._lanes, width, self.plan.frame)
            for width in (self._lanes, 2 * self._lanes)
        }
        self._offsets: dict[bytes, int] = {}
        self._size = 0
        arguments = [POINTER] * 3 + [INDEX] * 4 + [POINTER] * len(self.widths)
        self._build(ir.Function(self._module, ir.FunctionType(ir.VoidType(), arguments), "run"))
        self.constants = aligned(self._size)
        for data, offset in self._offsets.items():
            self.constants[offset : offset + len(data) // 4] = np.frombuffer(data, np.float32)
        self._machine_code = _compiled(str(self._module))
        types = [ctypes.c_void_p if kind is POINTER else ctypes.c_int64 for kind in arguments]
        self.run = ctypes.CFUNCTYPE(None, *types)(self._machine_code.get_function_address("run"))

    def frames(self) -> np.ndarray:
        return aligned(BLOCK + SUMS, self.plan.frame)

    def _constant(self, array: np.ndarray) -> Any:
        if (data := array.tobytes()) not in self._offsets:
            self._offsets[data] = self._size
            self._size += whole_lines(array.size)
        return self._code.at(self._constants, self._offsets[data])

    def _build(self, function: ir.Function) -> None:
        code = self._code = Lanes(entry := function.append_basic_block())
        self._constants, self._frames, state, self._state_step, first, self._step, count = (
            function.args[:7]
        )
        self._arrays = dict(zip(self.widths, function.args[7:], strict=True))
        self._chosen = code.alloca(INDEX, BLOCK + 1)
        code.branch(block := function.append_basic_block())
        code.position_at_end(block)
        done = code.phi(INDEX)
        done.add_incoming(INDEX(0), entry)
        self._first = code.add(first, code.mul(done, self._step))
        self._state = code.at(state, code.mul(done, self._state_step))
        rows = self._least(code.sub(count, done), self._block_size())
        self._stages(rows)
        done.add_incoming(following := code.add(done, rows), code.block)
        code.cbranch(
            code.icmp_signed("<", following, count), block, end := code.append_basic_block()
        )
        code.position_at_end(end)
        code.ret_void()

    def _least(self, one: Any, other: Any) -> Any:
        return self._code.select(self._code.icmp_signed("<", one, other), one, other)

    def _block_size(self) -> Any:
        """What a period's end stores acts on the next step, so that must be in the next block."""
        code = self._code
        if (part := self.plan.parts.get("phase")) is None:
            return INDEX(BLOCK)
        phase = code.fptosi(code.load(code.at(self._state, part.start), typ=FLOAT), INDEX)
        left = self._least(code.sub(INDEX(self._period), phase), INDEX(BLOCK))
        return code.select(code.icmp_signed("==", self._state_step, INDEX(0)), left, INDEX(BLOCK))

    def _stages(self, rows: Any) -> None:
        code, numbered = self._code, enumerate(self.plan.stages)
        for _, stages in groupby(numbered, key=lambda item: id(item[1].region)):
            numbers = [number for number, _ in stages]
            region = self.plan.stages[numbers[0]].region
            count = rows if region is None else self._choose(region, rows)
            with code.if_then(code.icmp_signed(">", count, INDEX(0))):
                for number in numbers:
                    self._stage(number, count)

    def _choose(self, flag: Node, rows: Any) -> Any:
        """List the rows where a flag holds, and return how many there are."""
        code, before = self._code, self._code.block
        with counting(code, rows) as row:
            count = code.phi(INDEX)
            address = code.at(self._frame(row), self.plan.places[flag])
            holds = code.apply("not_equal", code.load(address, typ=FLOAT), 0.0)
            code.store(row, code.gep(self._chosen, [count], source_etype=INDEX))
            more = code.add(count, code.zext(holds, INDEX))
            count.add_incoming(INDEX(0), before)
            count.add_incoming(more, code.block)
        return more

    def _frame(self, row: Any) -> Any:
        return self._code.at(self._frames, self._code.mul(row, INDEX(self.plan.frame)))

    def _stage(self, number: int, count: Any) -> None:
        code, (region, nodes) = self._code, self.plan.stages[number]
        with counting(code, count) as index:
            row = index
            if region is not None:
                row = code.load(code.gep(self._chosen, [index], source_etype=INDEX), typ=INDEX)
            outer = code.add(self._first, code.mul(row, self._step))
            memory = {
                name: code.at(array, code.mul(outer, INDEX(self.widths[name])))
                for name, array in self._arrays.items()
            }
            memory["frame"], memory["packed"] = self._frame(row), self._frame(index)
            memory["state"] = code.at(self._state, code.mul(row, self._state_step))
            Row(code, self.plan, number, self._lanes, memory, self._constant).build()
        if nodes and (last := nodes[-1]).op == "dot":
            factors = code.at(self._frames, self.plan.factors[last])
            matrix = last.data[:, column_order(last.data)]
            for start, rows, weights in panels(matrix, self._lanes):
                results = code.at(self._frames, self.plan.places[last] + start)
                panel = self._constant(weights), self._constant(rows), INDEX(len(rows))
                code.call(self._products[weights.shape[1]], [factors, results, count, *panel])


@lru_cache(8)
def _compiled(source: str) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=2, jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(source), machine)
    engine.finalize_object()
    return engine
