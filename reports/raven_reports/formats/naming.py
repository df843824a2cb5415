"""Name a study in a paper's macro keys and labels."""

from typing import NamedTuple

from raven_reports.report.captions import slug
from raven_reports.store.study import StudyRecord


class Names(NamedTuple):
    """Holds the names by which a paper can refer to a study."""

    short: str  # from the study's name alone
    full: str  # with the start of its id
    usual: str  # the short one, unless another study of the workspace has it too


def latex_names(study: StudyRecord) -> Names:
    short = slug(study.name)
    full = f"{short}-{study.study_id[:8]}"
    is_shared = any(slug(each.study) == short for each in study.neighbours)
    return Names(short, full, full if is_shared else short)
