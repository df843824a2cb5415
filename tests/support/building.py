"""Build a solver's untrained model, as a preset and some assignments describe it."""

import torch

from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer


def built(solver, profile, *settings):
    setup = single_run_setup(solver, profile, assignment_layer(settings))
    torch.manual_seed(0)
    return setup.solver.family.build(setup.settings({})[0], setup.data.size)


def n_parameters(module):
    return sum(each.numel() for each in module.parameters())


def published(solver, *settings):
    """Without values, which saves drawing millions of them."""
    with torch.device("meta"):
        return built(solver, "paper", *settings)


def matrices(batch):
    """The nine panels of each problem's matrix, as each option completes it."""
    return [panels[[*range(8), option]] for panels in batch for option in range(8, 16)]
