import os
import sys

# `python -m` puts the current folder first, where a user's file would hide a library.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():  # noqa: PTH109
    sys.path.append(sys.path.pop(0))

from raven_platform.cli.app import main

main()
