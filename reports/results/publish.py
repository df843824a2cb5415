"""Copies a workspace's tables here, and writes their reports.

python reports/results/publish.py WORKSPACE

Given this folder itself, it writes the reports alone.
"""

import shutil
import sys
from pathlib import Path

from raven_platform.workspace import Workspace
from raven_reports.folder import Folder
from raven_reports.report import write_report
from raven_reports.schema import FORMAT_VERSION, SCHEMAS
from raven_reports.store import Results
from raven_reports.study import load_studies
from raven_reports.wording import GENERATED

HERE = Path(__file__).absolute().parent


def copy(source: Results, target: Results) -> None:
    if FORMAT_VERSION != 1:
        sys.exit("These tables stay in format 1, as the tests' old workspace. Use a new folder.")
    for table in SCHEMAS:
        for key in source.keys(table):
            rows = source.get(table, key)
            for row in rows if table == "predictions" else ():
                if not row["dataset"].startswith(GENERATED):
                    row["rules"] = []  # a dataset's own labels are not ours to hand on
            target.put(table, key, rows)


if __name__ == "__main__":
    results = Results(Folder.at(str(HERE / "results")))
    if Path(sys.argv[1]).resolve() != HERE.resolve():
        copy(Workspace.existing(sys.argv[1]).results, results)
    shutil.rmtree(HERE / "reports", ignore_errors=True)
    for study in load_studies(results):
        print(write_report(study, Folder.at(str(HERE / "reports"))))
