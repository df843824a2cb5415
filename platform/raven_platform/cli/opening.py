"""What every command does before any training: find the data, and say what will run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from raven_data.cache.dataset import Dataset, Part
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers, n_workers
from raven_data.families.sources import Source
from raven_data.problem import SPLITS, Split
from raven_platform.ablation.grid import Grid, Unit
from raven_platform.cli.output import errors, say, say_facts, with_progress_bar
from raven_platform.data import sources_with
from raven_platform.errors import InputError
from raven_platform.execution.placement import Device
from raven_platform.plan import Ready, StudyOnData
from raven_platform.study.ablation import Ablation
from raven_platform.study.study import Study
from raven_platform.trained_on import check_held_out
from raven_platform.workspace import Workspace
from raven_reports.report.captions import counted
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.solver import Profile

_LABELS = {
    "rules": "rule labels (the .npz's meta_matrix, or PGM's relation_structure_encoded)",
    "objects": "object labels (the .xml beside each .npz; PGM has none)",
}


def default_profile(device: Device) -> Profile:
    return "gpu" if device == "cuda" else "laptop"


def announce(study: Study, where: str, **more: object) -> None:
    layouts = f" ({', '.join(study.data.layouts)})" if study.data.layouts else ""
    say_facts(
        {
            "Runs on": where,
            "Data": f"{study.data.folder or 'generated problems'}{layouts}",
            "Profile": study.profile,
            "Solver": study.solver.name,
            **more,
        }
    )


def announce_study(study: Study | Ablation, where: str, **more: object) -> None:
    if isinstance(study, Ablation):
        _announce_ablation(study, where, more)
        return
    announce(study, where, **more, Study=f"{study.name}: {_budget(study)}")
    for key, parameter in study.space.parameters.items():
        say(f"{'':11}{key}: {parameter}")


def _budget(study: Study) -> str:
    return (
        f"{study.search.trials} trials, then the best {study.confirm.candidates} "
        f"on {study.confirm.seeds} fresh seeds"
    )


def _announce_ablation(ablation: Ablation, where: str, more: dict[str, object]) -> None:
    origins = dict.fromkeys(
        each.folder or "generated problems"
        for cell in ablation.cells
        for each in (cell.study.data, cell.test)
    )
    scope = f"{counted(len(ablation.arms), 'arm')} on {counted(ablation.settings.seeds, 'seed')}"
    say_facts(
        {
            "Runs on": where,
            "Data": ", ".join(origins),
            "Profile": ablation.profile,
            **more,
            "Study": f"{ablation.name}: {scope}, compared with {ablation.reference}",
        }
    )
    for name, cell in ablation.arms.items():
        changes = (f"{key}={each}" for key, each in cell.arm.changes.items() if "." in key)
        notes = [cell.study.solver.name, *changes]
        notes += [f"settings of sweep {cell.arm.sweep}"] * bool(cell.arm.sweep)
        notes += [f"retuned by {_budget(cell.study)}"] * bool(cell.study.space.parameters)
        say(f"{'':11}{name}: {', '.join(notes)}")
    for name, first in ablation.twins.items():
        say(f"{'':11}{name}: left out, since here it equals {first}")


def ready(study: Study | Ablation) -> Ready:
    """With its data prepared."""
    if isinstance(study, Study):
        study, sources = with_sources(study)
        return StudyOnData(study, prepared_for(study, sources))
    grid = Grid.of(study, prepared)
    by_cell: dict[tuple[str, str], list[Unit]] = {}
    for unit in grid.units:
        by_cell.setdefault((unit.cell.arm.name, unit.dataset), []).append(unit)
        scored = [*unit.train.split("val"), *unit.scored]
        _check_labels(unit.cell.study, unit.train.split("train"), scored)
    for (arm, dataset), units in by_cell.items():
        validated = [part for unit in units for part in unit.train.split("val")]
        check_held_out(validated, f"val problems of arm {arm}")
        scored = [part for unit in units for part in unit.scored]
        check_held_out(scored, f"problems of {dataset} that arm {arm} is scored on")
    return grid


def with_sources(study: Study, needed: tuple[Split, ...] = SPLITS) -> tuple[Study, list[Source]]:
    """Find the study's problems, and give it the defaults that suit them."""
    sources = sources_with(study.data, needed)
    layouts = [source.layout for source in sources]
    study = study.on(layouts)
    study.check_layouts(layouts)
    return study, sources


def all_cores() -> Workers:
    return Workers(n_workers(), with_progress_bar)


def prepared(sources: list[Source], size: int) -> Dataset:
    dataset = prepare(sources, size, all_cores())
    say_facts({"Dataset": dataset})
    return dataset


def prepared_for(
    study: Study, sources: list[Source], needed: tuple[Split, ...] = SPLITS
) -> Dataset:
    dataset = prepared(sources, study.data.size)
    scored = [part for part in dataset.parts if part.split in needed]
    _check_labels(study, dataset.split("train"), scored)
    for split in needed[1:]:
        check_held_out(dataset.split(split), f"{split} problems")
    return dataset


def _check_labels(study: Study, trained: Iterable[Part], scored: Iterable[Part]) -> None:
    if isinstance(study.solver.family, PluginFamily):  # which is given no labels
        return
    models = [study.settings(params)[0] for params in study.space.corners()]
    for parts, needed in (
        (trained, {label for model in models for label in model.labels_needed()}),
        (scored, {label for model in models for label in model.labels_to_score()}),
    ):
        for part in parts:
            for label in sorted(needed - set(part.labels)):
                raise InputError(
                    f"with these settings {study.solver.name} needs {_LABELS[label]}, "
                    f"which some or all {part.split} problems of {part.layout} lack"
                )


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        errors.print("\nStopped. Repeat the command to go on from the last checkpoints.")
        raise


def mirror_now(workspace: Workspace, prefix: str) -> None:
    from raven_platform.tracking.mirror import try_to_mirror

    if trouble := try_to_mirror(workspace, prefix):
        errors.print(f"MLflow is behind ({trouble}). Nothing is lost: `platform ui` catches it up.")
