"""The files of a study's report."""

import re

from raven_reports.folder import Folder
from raven_reports.study import StudyRecord
from raven_reports.tables import accuracy_table, candidates_table, chosen_settings, search_table
from raven_reports.typeset import markdown_text, to_latex, to_markdown

_TRIALS_ON_A_PAGE = 30  # a LaTeX float cannot break


def report_files(study: StudyRecord) -> dict[str, str]:
    tables = {"accuracy": accuracy_table(study), "candidates": candidates_table(study)}
    sections = [
        f"# {markdown_text(study.row['study'])}\n",
        f"Study {study.row['study_id']}, on {markdown_text(study.row['dataset'])}.\n",
        *(f"## {name.title()}\n\n{to_markdown(table)}" for name, table in tables.items() if table),
    ]
    if settings := chosen_settings(study):
        sections.append(
            "\n".join(["## Chosen settings\n", *(f"    {each}" for each in settings), ""])
        )
    sections.append(f"## Search\n\n{to_markdown(search_table(study))}")
    if failures := failure_lines(study):
        sections.append(
            "\n".join(["## Failures\n", *(f"- {markdown_text(each)}" for each in failures), ""])
        )
    tables["search"] = search_table(study, _TRIALS_ON_A_PAGE)
    latex = {f"{name}.tex": to_latex(table) for name, table in tables.items() if table}
    return {"report.md": "\n".join(sections), **latex}


def failure_lines(study: StudyRecord) -> list[str]:
    return [
        f"{trial['phase']} trial {trial['number']} (run {trial['run_id']}): "
        + study.error(trial).partition("\n")[0]
        for trial in study.trials
        if trial["state"] == "failed"
    ]


def write_report(study: StudyRecord, out: Folder) -> Folder:
    """Into a folder of the study's own, which is returned."""
    name = re.sub(r"[^\w-]+", "-", study.row["study"]).strip("-_")[:50] or "study"
    folder = out / f"{name}-{study.row['study_id'][:8]}"
    files = report_files(study)
    for file_name, text in files.items():
        folder.write(file_name, text.encode())
    if "accuracy.tex" not in files:  # an earlier choice no longer stands
        folder.delete("accuracy.tex")
    return folder
