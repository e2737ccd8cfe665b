"""Checked rules as batched, differentiable torch. One lowering gives verdicts, energies and gradients."""

from normlang.energy.program import Program
from normlang.energy.trace import Trace, TraceRow
from normlang.energy.verdicts import Verdict

__all__ = ["Program", "Trace", "TraceRow", "Verdict"]
