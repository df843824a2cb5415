"""Open, create and migrate a workspace."""

from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path

from filelock import FileLock

from raven_data.cache.location import cache_folder
from raven_platform.errors import InputError
from raven_reports.store import Folder, PackedTables, Results, Run
from raven_solvers.training.spec import content_name

DEFAULT_WORKSPACE = "workspace"
_START = "name another --workspace, or start with `platform sweep act3`"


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
    def existing(cls, location: str, mend: str = _START) -> "Workspace":
        """Open a workspace that has results, and change nothing in it."""
        workspace = cls(Folder.at(location))
        try:
            exists = workspace.results.exists()
        except OSError as error:
            raise InputError(f"cannot use {location} as the workspace: {error}") from error
        if not exists:
            raise InputError(f"{workspace.folder} holds no results; {mend}")
        return workspace

    @classmethod
    def bundled(cls) -> "Workspace":
        """Open the project's own packed results, which are installed with it."""
        return cls.existing(str(resources.files("raven_studies") / "example"))

    def migrate(self) -> None:
        """Bring the tables to the current format, which must come before any write to them."""
        self.check_writable()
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
    def removed(self) -> Folder:
        """The folder that holds, for each removal, what it took, laid out as a workspace."""
        return self.folder / "removed"

    @property
    def local(self) -> Path:
        """The folder for what needs a real disk and can be rebuilt: MLflow's files, and locks."""
        if self.folder.is_local:
            return Path(self.folder.path)
        return cache_folder() / "workspaces" / content_name(str(self.folder))

    def run(self, prefix: str) -> Run:
        """Return the one run whose id starts with `prefix`."""
        run_ids = self.results.run_ids(prefix)
        if len(run_ids) != 1:
            fault = f"{len(run_ids)} runs start with" if run_ids else "no run starts with"
            mend = "`platform status --runs` lists them"
            raise InputError(f"{fault} {prefix!r} in {self.folder}; {mend}")
        return self.results.runs(run_ids)[0]

    def check_writable(self) -> None:
        if isinstance(self.results.tables, PackedTables):
            self.results.create()  # which refuses, and says why
