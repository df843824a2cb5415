"""Open, create and migrate a workspace."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib import resources
from pathlib import Path

from filelock import FileLock

from raven_data.cache.location import cache_folder
from raven_platform.errors import InputError
from raven_reports.store import Folder, PackedTables, Results, Run
from raven_solvers.training.spec import content_name

DEFAULT_WORKSPACE = "workspace"


@dataclass(frozen=True)
class Workspace:
    """Names the folders in which a user's results, checkpoints and reports lie."""

    folder: Folder

    @classmethod
    def create(cls, location: str) -> "Workspace":
        """Open a workspace for writing. It is made if it is new, and migrated if it is old."""
        workspace = cls(Folder.at(location))
        try:
            workspace.migrate()
        except OSError as error:
            raise InputError(f"cannot use {location} as the workspace: {error}") from error
        return workspace

    @classmethod
    def existing(cls, location: str) -> "Workspace":
        """Open a workspace that has results, and change nothing in it."""
        workspace = cls(Folder.at(location))
        try:
            exists = workspace.results.exists()
        except OSError as error:
            raise InputError(f"cannot use {location} as the workspace: {error}") from error
        if not exists:
            raise InputError(
                f"{workspace.folder} holds no results; name another --workspace, "
                "or start with `platform sweep act3`"
            )
        return workspace

    @classmethod
    def bundled(cls) -> "Workspace":
        """Open the project's own packed results, which are installed with it."""
        return cls.existing(str(resources.files("raven_studies") / "example"))

    def migrate(self) -> None:
        """Bring the tables to the current format, which must come before any write to them."""
        self._check_writable()
        if not self.results.tables.is_current():
            # A second migration could put an old row back after the first one's command wrote.
            with FileLock(self.local / ".locks" / "format.lock"):
                self.results.create()

    @cached_property
    def results(self) -> Results:
        return Results.at(self.folder / "results")

    @property
    def checkpoints(self) -> Folder:
        return self.folder / "checkpoints"

    @property
    def data(self) -> Folder:
        """The folder from which a cluster's nodes fetch prepared data."""
        return self.folder / "data"

    @property
    def reports(self) -> Folder:
        return self.folder / "reports"

    @property
    def local(self) -> Path:
        """The folder for what needs a real disk and can be rebuilt: MLflow's files, and locks."""
        if self.folder.is_local:
            return Path(self.folder.path)
        return cache_folder() / "workspaces" / content_name(str(self.folder))

    def run(self, prefix: str) -> Run:
        """Return the one run whose id starts with `prefix`."""
        return self.results.runs([self._only(self.results.run_ids(prefix), prefix)])[0]

    def remove_run(self, prefix: str) -> tuple[str, Folder]:
        """Move a run's rows, checkpoints and first stage aside. Return its id and their folder."""
        self._check_writable()
        files = self.results.files_by_run(prefix)
        run_id = self._only(list(files), prefix)
        names = [f"checkpoints/{run_id}/{name}" for name in (self.checkpoints / run_id).files()]
        # Whatever spoiled the run may have spoiled the stage that it would be trained on from.
        if (run := self.results.run(run_id)) and run.first_stage_id:
            from raven_solvers.training.checkpoints import fork_name

            names.append(f"checkpoints/{fork_name(run.first_stage_id)}")
        target = self.folder / "removed" / f"{run_id}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
        for name in names + [f"results/{name}" for name in files[run_id]]:
            if (content := self.folder.read(name)) is not None:
                target.write(name, content)
                self.folder.delete(name)
        return run_id, target

    def _check_writable(self) -> None:
        if isinstance(self.results.tables, PackedTables):
            self.results.create()  # which refuses, and says why

    def _only(self, run_ids: list[str], prefix: str) -> str:
        if len(run_ids) != 1:
            fault = f"{len(run_ids)} runs start with" if run_ids else "no run starts with"
            raise InputError(f"{fault} {prefix!r} in {self.folder}; `platform status` lists them")
        return run_ids[0]
