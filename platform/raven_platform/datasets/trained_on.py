"""Keep what each run trained on with its weights, and refuse studies that hold little out."""

from collections.abc import Sequence

from raven_data.cache.contexts import TrainingContexts, packed, unpacked
from raven_data.cache.dataset import Dataset, Part
from raven_data.code.edits import edit_mark
from raven_platform.errors import InputError
from raven_platform.workspace.workspace import Workspace
from raven_solvers.training.spec import content_name


def _name(dataset: str, size: int) -> str:
    """Name the file of hashes. They are of prepared pixels, which edited code may change."""
    return f"contexts/{content_name([dataset, size, edit_mark('raven_data.cache.writer')])}.bin"


def stored_contexts(workspace: Workspace, dataset: str, size: int) -> TrainingContexts | None:
    content = workspace.checkpoints.read(_name(dataset, size))
    hashes = None if content is None else unpacked(content)
    return None if hashes is None else TrainingContexts(hashes)


def store_contexts(workspace: Workspace, dataset: Dataset) -> None:
    """Store the training contexts, since a run may be scored when its own data is gone."""
    if stored_contexts(workspace, dataset.name, dataset.size) is None:
        contexts = TrainingContexts.of(dataset)
        if not contexts.on_demand:  # those can always be made again
            workspace.checkpoints.write(_name(dataset.name, dataset.size), packed(contexts.stored))


def check_held_out(parts: Sequence[Part], problems: str) -> None:
    """Raise InputError if most of the problems were trained on, or all of one layout."""
    layouts = dict.fromkeys(part.layout for part in parts)
    for layout in (None, *layouts):
        own = [part for part in parts if layout in (None, part.layout)]
        count, n_trained_on = sum(x.count for x in own), sum(x.n_trained_on for x in own)
        if n_trained_on == count if layout else 2 * n_trained_on > count:
            raise InputError(
                f"{n_trained_on:,} of the {count:,} {problems}{f' in {layout}' if layout else ''} "
                "have the context of a training problem, which leaves too few to score; hold out "
                "other problems (`platform data audit` lists the repeated ones)"
            )
