"""Keep each state in which a command that is killed could leave a folder."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch


def files_in(folder, *tops):
    """Return the content of each file by its path, without locks, drafts and the index."""
    paths = (path for top in tops or [""] for path in Path(folder, top).rglob("*"))
    named = ((path.relative_to(folder), path) for path in paths if path.is_file())
    return {str(name): path.read_bytes() for name, path in named if "/." not in f"/{name}"}


def states_during(work, folder):
    """Do the work, and return a copy of the folder from just before each change to a file.

    No clean-up has run in a copy, so it has the drafts and notes that a killed process leaves.
    """
    copies = []

    def copying_first(operation):
        def call(*given, **named):
            copy = folder.with_name(f"{folder.name}-{len(copies)}")
            copies.append(shutil.copytree(folder, copy, symlinks=True, copy_function=os.link))
            return operation(*given, **named)

        return call

    def unlink(path, *, dir_fd=None, real=os.unlink):
        os.lstat(path, dir_fd=dir_fd)  # one that fails changes nothing
        copying_first(real)(path, dir_fd=dir_fd)

    with ExitStack() as stack:
        for name in ("rename", "replace"):
            stack.enter_context(patch.object(os, name, copying_first(getattr(os, name))))
        stack.enter_context(patch.object(os, "unlink", unlink))
        work()
    return copies
