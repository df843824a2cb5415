"""Print a study's tables, warnings and gaps, and the commands that reproduce its winner."""

from typing import Any, cast

from raven_data.families.family import PGM
from raven_platform.cli.output import say, say_table
from raven_platform.study.resolve import default_count
from raven_platform.study.settings import DataSettings
from raven_platform.study.solvers import trusted_source
from raven_platform.study.values import default_of
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE
from raven_reports.analysis.experiment import Experiment
from raven_reports.formats import Table
from raven_reports.report.reproduction import reproductions, winning_runs
from raven_reports.report.sections import Contents
from raven_reports.report.warnings import failure_lines, gaps
from raven_reports.store import Folder, Run, StudyRecord
from raven_solvers.plugins.loading import load_plugin
from raven_solvers.registry import SOLVERS
from raven_solvers.settings import Settings, TrainSettings
from raven_solvers.solver import Profile


def say_results(study: StudyRecord, workspace: Folder) -> None:
    contents = Contents(study)
    say_failures(contents.experiment)
    say_findings(contents, contents.headlines)
    _say_chosen(study, workspace)
    if study.declaration.withholds_test:
        say("\nThis did not score test. Without --no-test, it does so and trains nothing.")


def _say_chosen(study: StudyRecord, folder: Folder) -> None:
    """Print the commands that reproduce a sweep's winner, and the ids of its runs."""
    runs = winning_runs(study)
    if not runs:
        return
    workspace = DEFAULT_WORKSPACE if folder == Folder.at(DEFAULT_WORKSPACE) else str(folder)
    found = reproductions(study, workspace, _implied(study, runs[0]))
    say(f"\nChosen   {study.row.chosen_arm}. To train its runs, or find them in the workspace:")
    for each in found:
        say(f"  {each.command}")
    say(f"Runs     {', '.join(f'{each.run_id} (seed {each.seed})' for each in found)}")


def _implied(study: StudyRecord, run: Run) -> dict[str, Any]:
    """Return the values that `platform train` gives the run's solver without being told."""
    source = trusted_source(run.solver, run.config.revision)
    solver = load_plugin(source) if source else SOLVERS.get(run.solver)
    if solver is None:
        return {}
    sections: dict[str, type[Settings]] = {
        "model": solver.family.settings,
        "train": TrainSettings,
        "data": DataSettings,
    }
    defaults = {
        f"{section}.{name}": default_of(field)
        for section, settings in sections.items()
        for name, field in settings.model_fields.items()
    }
    profile = cast(Profile, study.sweep.profile)
    count = {f"data.{key}": each for key, each in default_count(profile, [solver]).items()}
    implied = defaults | count | dict(solver.presets[profile])
    # On PGM a model's defaults may differ from its preset, so none of them goes without saying.
    if any(name in PGM.layouts for name in study.sweep.layouts):
        return {key: value for key, value in implied.items() if not key.startswith("model.")}
    return implied


def say_findings(contents: Contents, names: list[str]) -> None:
    sections = {section.float_name: section for section in contents.sections}
    for name in names:
        if sections[name].content and isinstance(table := contents.shown(sections[name]), Table):
            say_table(table)
    for warning in contents.warnings:
        say(f"\nWarning: {warning}")
    say_gaps(contents.experiment)


def say_gaps(experiment: Experiment) -> None:
    for text, command in gaps(experiment):
        say(f"\n{text}\n  {command}" if command else f"\n{text}")


def say_failures(experiment: Experiment) -> None:
    if failures := failure_lines(experiment):
        say("\nFailures (`platform show RUN` has each traceback):")
        for line in failures:
            say(f"  {line}")
