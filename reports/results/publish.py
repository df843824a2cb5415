"""Merge a workspace's tables into the packed results here, and write their reports.

    python reports/results/publish.py WORKSPACE

Given this folder itself, it writes the reports alone.
"""

import shutil
import sys
from pathlib import Path

from raven_reports.report.captions import GENERATED
from raven_reports.report.write import write_report
from raven_reports.store.folder import Folder, StorageError, is_uri
from raven_reports.store.results import Results
from raven_reports.store.study import load_studies

HERE = Path(__file__).absolute().parent


def publish(workspace: str, target: Path = HERE) -> None:
    """Add a workspace's results to `target/results`, and write `target/reports` anew."""
    pack = Folder.at(str(target / "results"))
    source = Results.at(Folder.at(workspace) / "results")
    if not source.exists():
        raise StorageError(f"{workspace} is not a workspace: it has no tables in results/")
    if is_uri(workspace) or Path(workspace).resolve() != target.resolve():
        # A published dataset's own labels are not ours to hand on.
        source.merge_into_pack(pack, keeps_labels=lambda dataset: dataset.startswith(GENERATED))
    studies = load_studies(Results.at(pack))
    shutil.rmtree(target / "reports", ignore_errors=True)
    for study in studies:
        print(write_report(study, Folder.at(str(target / "reports"))))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        publish(sys.argv[1])
    except StorageError as error:
        sys.exit(str(error))
