"""Keep the contexts that each run trained on with its weights."""

from raven_data.cache.contexts import TrainingContexts, packed, unpacked
from raven_data.cache.dataset import Dataset
from raven_data.code.edits import edit_mark
from raven_data.problem import FULL_SIZE
from raven_platform.workspace.workspace import Workspace
from raven_solvers.training.spec import content_name


def _name(dataset: str, size: int) -> str:
    """Name the file of hashes. They are of prepared pixels, which edited code may change."""
    return f"contexts/{content_name([dataset, size, edit_mark('raven_data.cache.writer')])}.bin"


def _resized_mark(dataset: str) -> str:
    """Name the empty file which says that someone had resized the dataset's files."""
    return f"contexts/{content_name([dataset, 'resized'])}.bin"


def was_resized(workspace: Workspace, dataset: str) -> bool:
    return workspace.checkpoints.size(_resized_mark(dataset)) is not None


def stored_contexts(workspace: Workspace, dataset: str, size: int) -> TrainingContexts | None:
    content = workspace.checkpoints.read(_name(dataset, size))
    hashes = None if content is None else unpacked(content)
    return None if hashes is None else TrainingContexts(hashes)


def store_contexts(workspace: Workspace, dataset: Dataset) -> None:
    """Store the training contexts, since a run may be scored when its own data is gone."""
    if stored_contexts(workspace, dataset.name, dataset.size) is None:
        if dataset.size_in_files < FULL_SIZE:
            workspace.checkpoints.write(_resized_mark(dataset.name), b"")
        contexts = TrainingContexts.of(dataset)
        if not contexts.on_demand:  # those can always be made again
            workspace.checkpoints.write(_name(dataset.name, dataset.size), packed(contexts.stored))
