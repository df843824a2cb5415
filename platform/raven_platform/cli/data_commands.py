"""The commands under `platform data`, and their options."""

from typing import Annotated

from typer import Argument, Option, Typer

from raven_data.generator.regimes import Generalization
from raven_data.problem import Split
from raven_platform.cli.options import DataSetOption, ProfileOption, options_layer
from raven_platform.study.layers import Entry, Layer

app = Typer(help="Cache, check, make and picture problems.", no_args_is_help=True)

FolderArgument = Annotated[
    str, Argument(metavar="DIR|URI", help="An unpacked RAVEN, I-RAVEN, RAVEN-FAIR or PGM.")
]
StyleOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Make wrong options as RAVEN, I-RAVEN or RAVEN-FAIR does.",
        show_default="I-RAVEN",
    ),
]
GeneralizationOption = Annotated[
    Generalization | None, Option(help="Make an ALANS-style split, of the 3x3 grid.")
]
DataSeedOption = Annotated[
    int | None, Option(metavar="N", help="Seed of the generated problems.", show_default="0")
]
LayoutsOption = Annotated[
    list[str] | None,
    Option(
        "--layout",
        metavar="NAME",
        help="Such as center_single or Center, or a regime of PGM. Repeatable.",
        show_default="all",
    ),
]


def _seed_layer(seed: int | None) -> Layer:
    return {} if seed is None else {"data.seed": Entry(seed, "--seed")}


@app.command()
def prepare(
    folder: FolderArgument,
    layout: LayoutsOption = None,
    profile: ProfileOption = None,
    assignments: DataSetOption = None,
) -> None:
    """Read a dataset into the cache now, at the profile's size, and not at its first use."""
    from raven_platform.cli.data_work import run_prepare

    run_prepare(options_layer(assignments, data=folder, layout=layout), profile)


@app.command()
def audit(
    folder: FolderArgument,
    against: Annotated[
        str | None, Option(metavar="DIR|URI", help="Another dataset, to look for shared contexts.")
    ] = None,
    layout: LayoutsOption = None,
    assignments: DataSetOption = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, and name every problem.")] = False,
) -> None:
    """Count the problems, and measure answer bias, twin options and leaks between splits."""
    from raven_platform.cli.data_work import run_audit

    run_audit(options_layer(assignments, data=folder, layout=layout), against, as_json)


@app.command()
def generate(
    out: Annotated[str, Argument(metavar="OUT", help="The new dataset's folder.")],
    style: StyleOption = None,
    layout: LayoutsOption = None,
    count: Annotated[
        int, Option(metavar="N", min=1, max=10**7, help="Problems per layout, split 6:2:2.")
    ] = 10_000,
    seed: DataSeedOption = None,
    generalization: GeneralizationOption = None,
) -> None:
    """Write problems as .npz and .xml files in RAVEN's format. Repeat the command to resume."""
    from raven_platform.cli.data_work import run_generate

    options = options_layer(None, style=style, layout=layout, generalization=generalization)
    run_generate(out, options | _seed_layer(seed), count)


@app.command()
def show(
    data: Annotated[
        str | None,
        Option(metavar="DIR|URI|FILE", help="A dataset, or one .npz.", show_default="generated"),
    ] = None,
    layout: LayoutsOption = None,
    split: Annotated[Split, Option(help="Where the problems are taken from.")] = "train",
    count: Annotated[int, Option(metavar="N", min=1, max=20, help="Problems per layout.")] = 1,
    style: StyleOption = None,
    seed: DataSeedOption = None,
    generalization: GeneralizationOption = None,
    out: Annotated[str, Option(metavar="FILE", help="The picture to write.")] = "problems.png",
) -> None:
    """Draw problems, with their answers and rules."""
    from raven_platform.cli.data_work import run_show

    options = options_layer(
        None, data=data, layout=layout, style=style, generalization=generalization
    )
    run_show(options | _seed_layer(seed), split, count, out)
