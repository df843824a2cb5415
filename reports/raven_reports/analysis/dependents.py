"""Find what in a workspace depends on a run or a sweep. This reads every study and run."""

from collections.abc import Collection
from functools import cached_property

from raven_reports.analysis.experiment import Experiment
from raven_reports.store.declaration import declaration_json
from raven_reports.store.results import Results
from raven_reports.store.rows import Run, Trial
from raven_reports.store.study import StudyRecord, load_studies


class Dependents:
    """Answers from the workspace as it was when each table was first read."""

    def __init__(self, results: Results) -> None:
        self.results = results.snapshot()
        self.studies = load_studies(self.results)

    @cached_property
    def runs(self) -> list[Run]:
        return self.results.runs(self.results.run_ids())

    def uses(self, run_id: str) -> list[tuple[StudyRecord, list[Trial]]]:
        """Return each study that uses the run, with the trials that do."""
        found = ((x, [each for each in x.trials if each.run_id == run_id]) for x in self.studies)
        return [(study, trials) for study, trials in found if trials]

    def runs_started_from(self, run_ids: Collection[str]) -> list[Run]:
        return [run for run in self.runs if start_of(run) in run_ids]

    def starts_of(self, study: StudyRecord, run_ids: Collection[str]) -> set[str]:
        """Return those of the runs that the study states or searches as `train.start_from`."""
        declared = declaration_json(study.declaration)
        return {each for each in run_ids if f'"{each}"' in declared}

    def tuned_by(self, sweep_id: str) -> list[StudyRecord]:
        """Return the ablations whose reports count the sweep as their tuning."""
        return [
            study
            for study in self.studies
            if study.is_ablation
            and any(trial.sweep == sweep_id for trial in Experiment(study).trials())
        ]


def start_of(run: Run) -> str | None:
    """Return the run whose weights this one started from."""
    return run.config.train.get("start_from") or None
