"""Operations whose result the specifications leave undefined for their operands."""

from gpusonde.passes.checks.arithmetic.check import ArithmeticPass

__all__ = ["ArithmeticPass"]
