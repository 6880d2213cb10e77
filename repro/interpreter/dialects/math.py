"""`math`. Where Python raises for a pole, a domain error or an overflow, C returns a value."""

import math
from collections.abc import Callable
from fractions import Fraction

from xdsl.dialects import math as ops
from xdsl.ir import Operation

from repro.interpreter.dialects.arith import divide_floats
from repro.interpreter.elementwise import Formula, plain, with_width
from repro.interpreter.scalars import unsigned
from repro.interpreter.stops import Poison


def _as_in_c(
    function: Callable[[float], float],
    poles: dict[float, float] | None = None,
    is_odd: bool = False,
) -> Callable[[float], float]:
    """`function`, returning NaN, an infinity or its value in `poles` where Python would raise."""

    def total(x: float) -> float:
        try:
            return function(x)
        except ValueError:
            return (poles or {}).get(x, math.nan)
        except OverflowError:
            return math.copysign(math.inf, x) if is_odd else math.inf

    return total


def _approximate(function: Callable[..., float], is_near_one: bool = False) -> Formula:
    return plain(function, is_approximate=True, is_near_one=is_near_one)


def _rounding(function: Callable[[float], int]) -> Formula:
    return plain(lambda x: math.copysign(function(x), x) if math.isfinite(x) else x)


def _half_away_from_zero(x: float) -> int:
    return math.floor(abs(Fraction(x)) + Fraction(1, 2))


def _power(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except (ValueError, OverflowError):
        if x < 0 and y % 1:
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


def _integer_power(bits: int, base: int, exponent: int) -> int | Poison:
    if exponent >= 0:
        return pow(base, exponent, 1 << bits)
    if base == 0:
        return Poison("math.ipowi raises zero to a negative power")
    return base ** (exponent % 2) if abs(base) == 1 else 0


def fused_multiply_add(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


_square_root = _as_in_c(math.sqrt)

FORMULAS: dict[type[Operation], Formula] = {
    ops.AbsFOp: plain(abs),
    ops.AbsIOp: plain(abs),
    ops.CopySignOp: plain(math.copysign, is_erratic=lambda size, sign: math.isnan(sign)),
    ops.CeilOp: _rounding(math.ceil),
    ops.FloorOp: _rounding(math.floor),
    ops.TruncOp: _rounding(math.trunc),
    ops.RoundOp: _rounding(_half_away_from_zero),
    ops.RoundEvenOp: _rounding(round),
    ops.CountLeadingZerosOp: with_width(lambda bits, a: bits - unsigned(a, bits).bit_length()),
    ops.CountTrailingZerosOp: with_width(lambda bits, a: (a & -a).bit_length() - 1 if a else bits),
    ops.CtPopOp: with_width(lambda bits, a: unsigned(a, bits).bit_count()),
    ops.IPowIOp: with_width(_integer_power),
    ops.FmaOp: plain(fused_multiply_add, is_fused=True),
    ops.SqrtOp: plain(_square_root),
    ops.RsqrtOp: _approximate(lambda x: divide_floats(1, _square_root(x))),
    ops.PowFOp: _approximate(_power),
    ops.FPowIOp: _approximate(_power),
    ops.Atan2Op: _approximate(math.atan2),
    ops.AtanhOp: _approximate(_as_in_c(math.atanh, poles={1: math.inf, -1: -math.inf})),
    ops.SinhOp: _approximate(_as_in_c(math.sinh, is_odd=True)),
    # MLIR lowers these two to `exp(x) - 1` and `log(1 + x)`.
    ops.ExpM1Op: _approximate(_as_in_c(math.expm1), is_near_one=True),
    ops.Log1pOp: _approximate(_as_in_c(math.log1p, poles={-1: -math.inf}), is_near_one=True),
    ops.LogOp: _approximate(_as_in_c(math.log, poles={0: -math.inf})),
    ops.Log2Op: _approximate(_as_in_c(math.log2, poles={0: -math.inf})),
    ops.Log10Op: _approximate(_as_in_c(math.log10, poles={0: -math.inf})),
    **{
        op: _approximate(_as_in_c(getattr(math, op.name.removeprefix("math."))))
        for op in (
            *(ops.AcosOp, ops.AcoshOp, ops.AsinOp, ops.AsinhOp, ops.AtanOp, ops.CbrtOp),
            *(ops.CosOp, ops.CoshOp, ops.ErfOp, ops.ExpOp, ops.Exp2Op),
            *(ops.SinOp, ops.TanOp, ops.TanhOp),
        )
    },
}
