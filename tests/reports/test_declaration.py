"""What earlier releases stored as JSON is stored again with the same keys and values."""

import json

import pytest

from common import REPOSITORY
from raven_reports.store.declaration import declaration_json, parse_declaration
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.rows import Run, Trial


@pytest.fixture(scope="module", params=["tests/fixtures/format-1", "reports/results"])
def results(request):
    return Results.at(Folder.at(str(REPOSITORY / request.param / "results")))


def leaves(content, path=()):
    """Map each value's path to its text, in which 1, 1.0 and true differ."""
    if not content or not isinstance(content, dict | list):
        return {path: json.dumps(content)}
    items = content.items() if isinstance(content, dict) else enumerate(content)
    return {key: x for name, each in items for key, x in leaves(each, (*path, name)).items()}


def test_a_declaration_keeps_all_that_it_held_and_gains_only_defaults(results):
    texts = results.table("studies")["declaration"].to_pylist()
    assert texts
    for text in texts:
        again = declaration_json(parse_declaration(text))
        before, after = leaves(json.loads(text)), leaves(json.loads(again))
        assert [item for item in after.items() if item[0] in before] == list(before.items())
        assert {text for _, text in after.items() - before.items()} <= {
            "false",
            "[]",
            "{}",
            "null",
            "0",
            "0.0",
        }
        assert declaration_json(parse_declaration(again)) == again


@pytest.mark.parametrize(
    ("kind", "table", "column"), [(Trial, "trials", "params"), (Run, "runs", "config")]
)
def test_a_trials_params_and_a_runs_config_are_stored_again(results, kind, table, column):
    rows = results.table(table).to_pylist()
    assert rows
    for row in rows:
        again = kind.decode(row).encode()[column]
        assert leaves(json.loads(again)) == leaves(json.loads(row[column]))
