"""`platform data prepare`, `audit`, `generate` and `show`."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from raven_data.audit import summary, survey
from raven_data.families.export import export
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS, Layout
from raven_data.families.sources import generated_layouts, layout_of, read_file
from raven_data.picture import GREEN, draw_problem, stacked
from raven_data.problem import FULL_SIZE, SPLITS, Split
from raven_data.records import Problem, fill, record_type, rule_labels
from raven_platform.cli.opening import all_cores, default_profile, prepared, resumable
from raven_platform.cli.output import say, say_facts, say_table
from raven_platform.data import sources_of
from raven_platform.errors import InputError
from raven_platform.study.layers import Layer
from raven_platform.study.load import data_settings
from raven_reports.formats import Table
from raven_reports.store.folder import is_uri
from raven_reports.tables import percent
from raven_solvers.solver import Profile

_N_NAMED = 5


def run_prepare(options: Layer, profile: Profile | None) -> None:
    if profile is None:
        from raven_platform.execution.machine import choose_device

        profile = default_profile(choose_device(None))
    settings = data_settings(options, profile)
    with resumable():
        dataset = prepared(sources_of(settings), settings.size)
    parts = dataset.stored_parts
    labels = set.intersection(*(set(part.labels) for part in parts))
    megabytes = sum(part.path.stat().st_size for part in parts) / 1e6
    say_facts(
        {
            "Labels": ", ".join(["answers", *sorted(labels)]),
            "Cache": f"{megabytes:,.1f} MB in {parts[0].path.parent.parent}",
        }
    )


def run_audit(options: Layer, against: str | None, as_json: bool) -> None:
    settings = data_settings(options)
    sources = [sources_of(settings)]
    if against is not None:
        sources.append(sources_of(settings.model_copy(update={"folder": against})))
    report = summary(*(survey(each, all_cores()) for each in sources))
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _say_audit(report)


def _say_audit(report: dict[str, Any]) -> None:
    rows = {LAYOUTS[name].column: figures for name, figures in report["layouts"].items()}
    table = Table(
        caption=f"{report['variant']}: {report['problems']:,} problems",
        header=["Layout", *map(str.title, SPLITS), "Options only (%)", "Ambiguous", "Leaked"],
        rows=[
            [
                label,
                *(f"{count:,}" for count in each["splits"].values()),
                percent(each["options_only_accuracy"]),
                str(each["ambiguous"]),
                str(each["leaked"]),
            ]
            for label, each in (rows | {"All": report} if len(rows) > 1 else rows).items()
        ],
    )
    say_table(table)
    say("\nOptions only: the accuracy of a guess that never sees the context. Chance is 12.5.")
    if n_bare := report["problems"] - report["with_objects"]:
        say(f"  For the {n_bare:,} problems without XML it is made from pixels, and finds less.")
    say("Ambiguous: a wrong option has the pixels of the right one.")
    _say_some(report["ambiguous_problems"])
    other = report.get("against")
    say(f"Leaked: contexts that are in several splits{', or in both datasets' if other else ''}.")
    _say_some(report["leaked_problems"])
    if other:
        say(
            f"Shared with {other['variant']}: {other['shared']} contexts. It trains on "
            f"{other['our_test_in_their_train']} of this dataset's test contexts, and tests on "
            f"{other['their_test_in_our_train']} of its training contexts."
        )


def _say_some(names: list[str]) -> None:
    for name in names[:_N_NAMED]:
        say(f"  {name}")
    if len(names) > _N_NAMED:
        say(f"  and {len(names) - _N_NAMED:,} more problems, which --json names")


def run_generate(out: str, options: Layer, count: int) -> None:
    settings, root = data_settings(options), Path(os.path.expanduser(out))
    if not out or is_uri(out) or root.is_file():
        raise InputError(f"OUT must be a folder on this machine, got {out!r}")
    layouts = generated_layouts(settings.recipe, settings.layouts, default=tuple(RAVEN_LAYOUTS))
    with resumable():
        n_written = export(root, settings.recipe, layouts, count, all_cores())
    say_facts(
        {
            "Variant": settings.recipe.variant,
            "Layouts": ", ".join(LAYOUTS[name].column for name in layouts),
            "Wrote": f"{n_written:,} problems; {count * len(layouts) - n_written:,} were there",
            "Use": shlex.join(["platform", "sweep", "act3", "--data", out]),
        }
    )


def run_show(options: Layer, split: Split, count: int, out: str) -> None:
    if not out.lower().endswith(".png"):
        raise InputError(f"--out must end in .png, got {out!r}")
    settings = data_settings(options, "gpu")  # whose generated problems are of all layouts
    file = Path(os.path.expanduser(settings.folder or ""))
    if file.is_file():
        layout = layout_of(file)
        pictures = [_picture(read_file(file, layout), layout, file.name)]
    else:
        pictures = [
            _picture(source.read(row), LAYOUTS[source.layout], f"{split} {source.number(row)}")
            for source in sources_of(settings)
            if source.split == split
            for row in range(min(count, len(source)))
        ]
    if not pictures:
        raise InputError(f"{settings.folder} has no {split} problems; choose another --split")
    path = Path(os.path.expanduser(out))
    path.parent.mkdir(parents=True, exist_ok=True)
    stacked(pictures).save(path)
    say(f"Drew {len(pictures)} problem(s) in {path}")


def _picture(problem: Problem, layout: Layout, name: str) -> Image.Image:
    record = np.zeros(1, record_type(layout, FULL_SIZE))[0]
    fill(record, 0, problem, layout)
    labels = rule_labels(record)
    notes = ["     ".join(labels[first : first + 2]) for first in range(0, len(labels), 2)]
    title = f"{layout.column}, {name}"
    return draw_problem(problem.panels, title=title, frames={problem.target: GREEN}, notes=notes)
