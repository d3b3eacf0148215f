"""NumPy's functions of each channel, as LLVM instructions on a vector of channels or on one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

FLOAT, INT, FLAG, INDEX, POINTER = (
    ir.FloatType(),
    ir.IntType(32),
    ir.IntType(1),
    ir.IntType(64),
    ir.PointerType(),
)
_MANTISSA_BITS, _MOST_EXPONENT = 23, 126.0
_ROUNDER = 1.5 * 2**_MANTISSA_BITS  # adding it leaves the nearest whole number in the lowest bits
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))
_FUSED = ("contract",)  # a product and a sum may round once
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_LOGIC = {"logical_and": "and_", "logical_or": "or_", "logical_not": "not_"}
_ORDERS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "=="}
_INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs", "rint": "rint"}


def _fitted(function: Callable[[Any], Any], degree: int, *domain: float) -> Any:
    """Return a polynomial's coefficients. The degrees below are the least that fill a float32."""
    return Chebyshev.interpolate(function, degree, domain).convert(kind=Polynomial).coef.tolist()


_EXP2 = _fitted(np.exp2, 5, -0.5, 0.5)
# With s = (m - 1) / (m + 1), log(m) / s is smooth in the square of s.
_LOG = _fitted(lambda square: 2 * np.arctanh(square**0.5) / square**0.5, 2, 0, 0.03)


def lanes_of(value: Any) -> int:
    return getattr(value.type, "count", 1)


def typed(element: Any, lanes: int) -> Any:
    return element if lanes == 1 else ir.VectorType(element, lanes)


class Lanes(ir.IRBuilder):
    """A value of one lane is a scalar. A Python number stands for a constant in every lane."""

    def apply(self, op: str, *values: Any) -> Any:
        first, lanes = values[0], max(lanes_of(v) for v in values if isinstance(v, ir.Value))
        if op == "where" and lanes_of(first) == 1:
            return self.select(first, *(self.spread(value, lanes) for value in values[1:]))
        first, *rest = (self.spread(value, lanes) for value in values)
        if op in _ARITHMETIC:
            return getattr(self, _ARITHMETIC[op])(first, *rest, flags=_FUSED)
        if op in _LOGIC:
            return getattr(self, _LOGIC[op])(first, *rest)
        if op in _ORDERS:
            return self.fcmp_ordered(_ORDERS[op], first, *rest)
        if op in _INTRINSICS:
            suffix = f"v{lanes}f32" if lanes > 1 else "f32"
            return self._intrinsic(f"llvm.{_INTRINSICS[op]}.{suffix}", first.type, first)
        match op:
            case "not_equal":
                return self.fcmp_unordered("!=", first, *rest)
            case "where":
                return self.select(first, *rest)
            case "number":
                return self.select(first, self.spread(1.0, lanes), self.spread(0.0, lanes))
            case "negative":
                return self.fneg(first)
            case "minimum" | "maximum":  # as Python's own, which is one instruction
                beyond = self.fcmp_ordered("<" if op == "minimum" else ">", rest[0], first)
                return self.select(beyond, rest[0], first)
            case "exp":
                return self._exp2(self.apply("multiply", first, math.log2(math.e)))
            case "tanh":
                power = self._exp2(self.apply("multiply", first, 2 * math.log2(math.e)))
                return self.apply("add", self.apply("divide", -2, self.apply("add", power, 1)), 1)
            case "log":
                return self._log(first)
        raise NotImplementedError(op)

    def spread(self, value: Any, lanes: int, element: Any = FLOAT) -> Any:
        if not isinstance(value, ir.Value):
            value = element(value)
        if lanes_of(value) == lanes:
            return value
        if isinstance(value, ir.Constant):
            return typed(value.type, lanes)([value] * lanes)
        return self.shuffled(value, [0] * lanes)

    def shuffled(self, value: Any, order: Sequence[int], second: Any = None) -> Any:
        """Return the lanes in `order`, as counted along `value` and then `second`."""
        if len(order) == 1 and second is None:
            return self.extract_element(value, INT(order[0])) if lanes_of(value) > 1 else value
        if lanes_of(value) == 1:
            value = self.insert_element(ir.VectorType(value.type, 1)(None), value, INT(0))
        second = value if second is None else second
        return self.shuffle_vector(value, second, ir.VectorType(INT, len(order))(list(order)))

    def reduced(self, op: str, value: Any) -> Any:
        """Combine all lanes by halves. Their number is a power of two."""
        while (lanes := lanes_of(value)) > 1:
            halves = (self.shuffled(value, half.tolist()) for half in np.split(np.arange(lanes), 2))
            value = self.apply(op, *halves)
        return value

    def prefetch(self, address: Any) -> None:
        """Ask for data that is about to be read. No address can fault."""
        self._intrinsic("llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    def _intrinsic(self, name: str, result: Any, *values: Any) -> Any:
        signature = ir.FunctionType(result, [value.type for value in values])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return self.call(function, values)

    def at(self, pointer: Any, floats: Any) -> Any:
        """Return the address that lies so many float32 further on."""
        floats = floats if isinstance(floats, ir.Value) else INDEX(int(floats))
        return self.gep(pointer, [floats], source_etype=FLOAT)

    def _polynomial(self, coefficients: list[float], x: Any) -> Any:
        total: Any = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            total = self.apply("add", self.apply("multiply", x, total), coefficient)
        return total

    def _exp2(self, x: Any) -> Any:
        lanes = lanes_of(x)
        x = self.apply("minimum", self.apply("maximum", x, -_MOST_EXPONENT), _MOST_EXPONENT)
        rounded = self.apply("add", x, _ROUNDER)
        rest = self.apply("subtract", x, self.apply("subtract", rounded, _ROUNDER))
        whole, bits = (
            self.bitcast(value, typed(INT, lanes))
            for value in (rounded, self._polynomial(_EXP2, rest))
        )
        exponent = self.shl(whole, self.spread(_MANTISSA_BITS, lanes, INT))
        return self.bitcast(self.add(bits, exponent), x.type)

    def _log(self, x: Any) -> Any:
        """It is for positive numbers. The mantissa is taken between the roots of 1/2 and of 2."""
        lanes = lanes_of(x)
        bits, shift = self.bitcast(x, typed(INT, lanes)), self.spread(_MANTISSA_BITS, lanes, INT)
        exponent = self.ashr(self.sub(bits, self.spread(_ROOT_HALF_BITS, lanes, INT)), shift)
        mantissa = self.bitcast(self.sub(bits, self.shl(exponent, shift)), x.type)
        s = self.apply("divide", *(self.apply(op, mantissa, 1) for op in ("subtract", "add")))
        rest = self.apply("multiply", s, self._polynomial(_LOG, self.apply("multiply", s, s)))
        whole = self.apply("multiply", self.sitofp(exponent, x.type), math.log(2))
        return self.apply("add", whole, rest)
