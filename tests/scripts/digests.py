"""Rewrite digests.json, which declares that the present code computes what the old code did.

If a change alters any result, first raise the revision of each family that it touches, or the
generator's VERSION.
"""

import json

from raven_data.code.edits import computing_modules, table_of
from raven_data.code.imports import OUR_PACKAGES
from raven_solvers.registry import SOLVERS

ROOTS = {root for solver in SOLVERS.values() for root in solver.family.roots}


def tables():
    digests = computing_modules(ROOTS)
    return {
        table_of(package): {
            name: each for name, each in digests.items() if name.startswith(package)
        }
        for package in OUR_PACKAGES
    }


if __name__ == "__main__":
    for path, digests in tables().items():
        path.write_text(json.dumps(digests, indent=2) + "\n", encoding="utf-8")
