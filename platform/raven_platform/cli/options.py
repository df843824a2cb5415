"""Define the options that several commands share, and turn them into a study's keys."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from raven_platform.api.calls import place_flags
from raven_platform.errors import InputError
from raven_platform.execution.resources import Device, ExecutorName
from raven_platform.study.overrides import Entry, Layer, assignment_layer
from raven_solvers.solver import Profile

RunArgument = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")]
WorkspaceOption = Annotated[
    str | None,
    Option(
        "--workspace",
        metavar="DIR|URI",
        help="Where results and checkpoints lie.",
        show_default="./workspace, or the cluster's",
    ),
]
ClusterOption = Annotated[
    str | None,
    Option(
        "--cluster",
        metavar="FILE",
        help="The file given to `ray up`.",
        show_default="a launched cluster that is up",
    ),
]
LocalOption = Annotated[bool, Option("--local", help="Use this machine, even if a cluster is up.")]
DataOption = Annotated[
    str | None,
    Option(
        "--data",
        metavar="DIR|URI",
        help="A dataset's folder, archive or Parquet files.",
        show_default="generated",
    ),
]
LayoutOption = Annotated[
    list[str] | None,
    Option(
        "--layout",
        metavar="NAME",
        help="Such as center_single, Center, all, or a regime of PGM. Repeatable.",
        show_default="all that are there; Center for generated problems on a laptop",
    ),
]
ProfileOption = Annotated[
    Profile | None, Option("--profile", help="The scale.", show_default="gpu on a GPU, else laptop")
]
SeedOption = Annotated[
    int | None, Option("--seed", metavar="N", help="The random seed.", show_default="0")
]
SetOption = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="Fix a setting, such as train.steps=500. Repeatable."
    ),
]
DataSetOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A data setting, such as data.max_train=1000. Repeatable.",
    ),
]
DeviceOption = Annotated[
    Device | None, Option("--device", help="What to compute on.", show_default="cuda if present")
]
ExecutorOption = Annotated[
    ExecutorName | None,
    Option(
        help="Reused Tune actors, Ray Train, or this process without Ray.",
        show_default="train with several workers, else actor",
    ),
]
NoTestOption = Annotated[bool, Option("--no-test", help="Leave the test split unscored.")]
DryRunOption = Annotated[bool, Option("--dry-run", help="Check the input, show the plan and stop.")]


def command_on(name: str, workspace: str | None, cluster: str | None, local: bool) -> str:
    """Return another command on the same workspace, ready to paste."""
    return shlex.join(["platform", name, *place_flags(workspace, cluster, local)])


_KEYS = {
    "data": "data.folder",
    "layout": "data.layouts",
    "style": "data.style",
    "generalization": "data.generalization",
    "seed": "seed",
    "trials": "search.trials",
    "seeds": "confirm.seeds",
    "paired_seeds": "ablate.seeds",
}


def options_layer(assignments: list[str] | None, **options: Any) -> Layer:
    """Return the entries of `--set` and of the options, each of which is short for one key."""
    layer = assignment_layer(assignments or [])
    for name, value in options.items():
        if value == "":
            raise InputError(f"--{name} is empty; give it a value or leave it out")
        if value is not None:
            layer[_KEYS[name]] = Entry(value, f"--{name.removeprefix('paired_')}")
    return layer


def named_folders(data: list[str]) -> tuple[str | None, dict[str, str]]:
    """Tell `--data DIR`, for all of an ablation's datasets, from `--data NAME=DIR`, for one."""
    plain, named = [], {}
    for text in data:
        name, equals, folder = text.partition("=")
        if not equals or "/" in name or Path(text).exists():
            plain.append(text)
        elif name in named or not folder:
            raise InputError(f"--data {text}: give each dataset one folder")
        else:
            named[name] = folder
    if plain and len(data) > 1:
        raise InputError("give --data DIR once, or --data NAME=DIR for each dataset")
    return next(iter(plain), None), named
