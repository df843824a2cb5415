"""Define `platform data prepare`, `audit`, `generate` and `show`."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

from PIL.Image import Image
from typer import Argument, Option, Typer

from raven_data.audit import summary, survey
from raven_data.families.export import export
from raven_data.families.files import FolderSource, layout_of, read_file
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS
from raven_data.families.names import is_archive, is_parquet
from raven_data.families.sources import Source, generated_layouts, readable
from raven_data.generator.puzzle import Recipe
from raven_data.generator.regimes import Generalization
from raven_data.picture import draw_with_rules, stacked
from raven_data.problem import Split
from raven_platform.api.calls import profile_of
from raven_platform.cli.options import DataSetOption, ProfileOption, options_layer
from raven_platform.cli.output import HEADINGS, say, say_all, say_facts
from raven_platform.cli.progress import progress_view
from raven_platform.datasets.prepare import all_cores, prepared, sources_of
from raven_platform.errors import InputError
from raven_platform.study.overrides import Entry, Layer
from raven_platform.study.resolve import data_settings
from raven_reports.store import is_uri
from raven_reports.tables.audit import audit_tables

app = Typer(help="Cache, check, make and picture problems.", no_args_is_help=True)


FolderArgument = Annotated[
    str, Argument(metavar="DIR|URI", help="A dataset's folder, archive or Parquet files.")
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
    Generalization | None,
    Option(
        metavar="NAME",
        help="Make an ALANS-style split such as localism, or an A-I-RAVEN regime such as color.",
    ),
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
        show_default="every one",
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
    options = options_layer(assignments, data=folder, layout=layout)
    settings = data_settings(options, profile_of(profile))
    with progress_view() as on_event:
        dataset = prepared(sources_of(settings, on_event), settings.size, on_event)
    parts = dataset.stored_parts
    labels = set.intersection(*(set(part.labels) for part in parts))
    megabytes = sum(part.path.stat().st_size for part in parts) / 1e6
    say_facts(
        {
            "Labels": ", ".join(["answers", *sorted(labels)]),
            "Cache": f"{megabytes:,.1f} MB in {parts[0].path.parent.parent}",
        }
    )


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
    settings = data_settings(options_layer(assignments, data=folder, layout=layout))
    with progress_view() as on_event:
        sources = [sources_of(settings, on_event)]
        if against is not None:
            sources.append(sources_of(settings.model_copy(update={"folder": against}), on_event))
        report = summary(*(survey(each, all_cores(on_event)) for each in sources))
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        say_all(audit_tables(report, HEADINGS))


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
    options = options_layer(None, style=style, layout=layout, generalization=generalization)
    settings, root = data_settings(options | _seed_layer(seed)), Path(os.path.expanduser(out))
    if not out or is_uri(out) or root.is_file():
        raise InputError(f"OUT must be a folder on this machine, got {out!r}")
    if not isinstance(recipe := settings.recipe, Recipe):
        raise InputError(
            "PGM-style problems cannot be generated as files, which would pass for PGM; train on "
            "them with --layout and no --data, or read them with load_problems"
        )
    layouts = generated_layouts(recipe, settings.layouts, default=tuple(RAVEN_LAYOUTS))
    with progress_view() as on_event:
        n_written = export(root, recipe, layouts, count, all_cores(on_event))
    say_facts(
        {
            "Variant": recipe.variant,
            "Layouts": ", ".join(LAYOUTS[name].column for name in layouts),
            "Wrote": f"{n_written:,} problems; {count * len(layouts) - n_written:,} were there",
            "Use": shlex.join(["platform", "sweep", "act3", "--data", out]),
        }
    )


def _picture(source: Source, row: int) -> Image:
    layout = source.geometry if isinstance(source, FolderSource) else LAYOUTS[source.layout]
    return draw_with_rules(source.read(row), layout, f"{source.split} {source.number(row)}")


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
    options = options_layer(
        None, data=data, layout=layout, style=style, generalization=generalization
    )
    if not out.lower().endswith(".png"):
        raise InputError(f"--out must end in .png, got {out!r}")
    settings = data_settings(options | _seed_layer(seed), "gpu")  # which has all layouts
    file = Path(os.path.expanduser(settings.folder or ""))
    if file.is_file() and not (is_archive(file.name) or is_parquet(file.name)):
        own = layout_of(file)
        pictures = [draw_with_rules(read_file(file, own), own, file.name)]
    else:
        with progress_view() as on_event:
            found = sources_of(settings, on_event)
        sources = [each.cut(range(count)) for each in found if each.split == split]
        with readable(sources) as opened:
            pictures = [_picture(source, row) for source in opened for row in range(len(source))]
    if not pictures:
        raise InputError(f"{settings.folder} has no {split} problems; choose another --split")
    path = Path(os.path.expanduser(out))
    path.parent.mkdir(parents=True, exist_ok=True)
    stacked(pictures).save(path)
    say(f"Drew {len(pictures)} problem(s) in {path}")
