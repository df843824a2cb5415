"""A sweep: search, confirm and test. Each step runs only what is missing."""

from raven_data.cache.dataset import Dataset
from raven_platform.exam import Exam
from raven_platform.execution.session import Session
from raven_platform.job import Job
from raven_platform.search.campaign import Context, OnTrial
from raven_platform.search.confirmation import Confirmation
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace


class Sweep:
    def __init__(
        self, study: Study, dataset: Dataset, workspace: Workspace, *, scores_test: bool = True
    ) -> None:
        self._scores_test = scores_test
        self.study, self.dataset, self.workspace = study, dataset, workspace
        self.ledger = Ledger(workspace.results, study.identify(dataset), study.name)
        self.exhausted = self.has_given_up = False

    def choose(self, session: Session, on_change: OnTrial, on_loss: OnTrial) -> list[Trial]:
        """Search and confirm. Returns the winner's confirming trials, if there is a winner."""
        # The search needs Optuna, which an ablation without one should not have to import.
        from raven_platform.search.search import Search, check_against_earlier_trials

        context = Context(self.study, self.dataset, self.workspace, self.ledger, on_change, on_loss)
        check_against_earlier_trials(self.study, self.ledger)
        declaration = self.study.declaration(self.dataset) | {"scores_test": self._scores_test}
        self.ledger.declare(self.dataset.name, declaration)
        search = Search(context)
        session.work_through(search)
        self.exhausted, self.has_given_up = search.exhausted, search.has_given_up
        confirmation = Confirmation(context)
        session.work_through(confirmation)
        chosen = confirmation.choose()
        # On record before any test score exists.
        self.ledger.declare(self.dataset.name, declaration, chosen_arm=chosen)
        return confirmation.complete_trials(chosen) if chosen else []

    def test(self, session: Session, chosen: list[Trial]) -> None:
        study, dataset = self.study, self.dataset
        specs = (study.spec(trial.params, dataset, trial.seed) for trial in chosen)
        jobs = (Job(spec, dataset, study.data, self.workspace) for spec in specs)
        session.score([Exam(job, dataset) for job in jobs])
