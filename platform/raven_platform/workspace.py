"""Where a user's results, checkpoints and reports lie."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from filelock import FileLock

from raven_data.cache.location import cache_folder
from raven_platform.errors import InputError
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_solvers.training.spec import content_name

DEFAULT_WORKSPACE = "workspace"


@dataclass(frozen=True)
class Workspace:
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
        """The project's own results, which are installed with it. It is only to be read."""
        return cls.existing(str(resources.files("raven_studies") / "example"))

    def migrate(self) -> None:
        """Bring the tables to the current format, which must come before any write to them."""
        if not self.results.is_current():
            # A second migration could put an old row back after the first one's command wrote.
            with FileLock(self.local / ".locks" / "format.lock"):
                self.results.create()

    @property
    def results(self) -> Results:
        return Results(self.folder / "results")

    @property
    def checkpoints(self) -> Folder:
        return self.folder / "checkpoints"

    @property
    def data(self) -> Folder:
        """Prepared data, for a cluster's nodes to fetch."""
        return self.folder / "data"

    @property
    def reports(self) -> Folder:
        return self.folder / "reports"

    @property
    def local(self) -> Path:
        """For what needs a real disk and can be rebuilt: MLflow's files, and locks."""
        if self.folder.is_local:
            return Path(self.folder.path)
        return cache_folder() / "workspaces" / content_name(str(self.folder))
