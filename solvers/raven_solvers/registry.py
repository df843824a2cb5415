"""Every solver, by name."""

from raven_solvers.johnny.presets import ACT1, ACT2, ACT3

SOLVERS = {solver.name: solver for solver in (ACT1, ACT2, ACT3)}
