"""Count what one eager training step asks of a GPU, without one, on torch's meta device.

python benchmarks/device_work.py [SOLVER ...] [--profile paper] [--memory GIB]

The optimiser is left out. Counts are no timings, but they show launches, waits and padding.
"""

import argparse
import math
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from raven_data.cache.prepare import prepare
from raven_platform.datasets.prepare import sources_of
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.models.johnny import reasoner
from raven_solvers.solver import PROFILES, Profile
from raven_solvers.training.batches import Batches

META = torch.device("meta")
FLASH_BLOCK = 128  # tokens, to which FlashAttention's kernel pads a sequence
aten = torch.ops.aten


class Counts(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.operators = self.blocking_copies = self.padded_flop = 0

    def __torch_dispatch__(
        self, operator: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operator(*args, **kwargs or {})
        self.operators += not operator.is_view
        if operator is aten._to_copy.default and args[0].device != result.device:
            self.blocking_copies += not kwargs.get("non_blocking")
        if "flash_attention" in operator.__name__:
            is_backward = "backward" in operator.__name__
            query, key = args[is_backward : is_backward + 2]
            rows, columns = (
                math.ceil(x.shape[2] / FLASH_BLOCK) * FLASH_BLOCK for x in (query, key)
            )
            n_products = 5 if is_backward else 2
            self.padded_flop += n_products * 2 * query[:, :, 0].numel() * rows * columns
        return result


class HostIndices(TorchFunctionMode):
    """Count indices that lie on the host. torch copies each, unseen by a dispatch mode."""

    count = 0

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.Tensor.__getitem__ and args[0].is_meta:
            indices = args[1] if isinstance(args[1], tuple) else args[1:]
            self.count += sum(
                isinstance(each, list | tuple) or getattr(each, "is_cpu", False) for each in indices
            )
        return function(*args, **kwargs or {})


def flash(*roles: torch.Tensor) -> torch.Tensor:
    """On the meta device, torch would otherwise break attention up into products."""
    return aten._scaled_dot_product_flash_attention(*roles)[0]


def count(solver: str, profile: Profile) -> None:
    study = single_run_setup(solver, profile, assignment_layer(["data.count=10"]))
    dataset = prepare(sources_of(study.data), study.data.size)
    spec = study.spec({}, dataset, 0)
    model = spec.family.build(spec.model, spec.size).to(META)
    batches = Batches(dataset.split("train"), spec.train, 0, META)
    batch = batches.at(0)  # which also sends the atlas, once in a run
    with Counts() as of_data, HostIndices() as data_indices:
        n_steps = len(list(batches.over(range(16))))
    with FlopCounterMode(display=False) as flops, Counts() as counts, HostIndices() as indices:
        moment = Moment(progress=0.9, late=True, rng=torch.Generator(), labels=())
        losses_of(model, batch, moment)["total"].backward()
    by_operator = flops.get_flop_counts()["Global"]
    other = sum(each for operator, each in by_operator.items() if "flash" not in str(operator))
    n_blocking = (
        counts.blocking_copies + indices.count + of_data.blocking_copies + data_indices.count
    )
    print(
        f"{solver}: {counts.operators:,} operators and {of_data.operators / n_steps:.0f} for data, "
        f"{n_blocking} blocking copies, "
        f"{counts.padded_flop / 1e12:.2f} TFLOP in padded attention, {other / 1e12:.2f} elsewhere"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solvers", nargs="*", default=["johnny-act1", "johnny-act3", "copinet"])
    parser.add_argument("--profile", choices=PROFILES, default="gpu")
    parser.add_argument("--memory", type=float, default=80, help="of the card, in GiB")
    options = parser.parse_args()
    with (
        patch.object(F, "scaled_dot_product_attention", flash),
        patch.object(reasoner, "card_memory", lambda _: int(options.memory * 2**30)),
    ):
        for solver in options.solvers:
            count(solver, options.profile)


if __name__ == "__main__":
    main()
