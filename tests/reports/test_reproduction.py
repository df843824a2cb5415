"""The commands that a sweep prints for its winner give the winner's very runs."""

import html
import re
import shlex

import pytest

from common import write_dataset
from pgm import write_pgm
from raven_platform import load_study, run_study
from raven_platform.cli.findings import say_results
from raven_platform.workspace.workspace import Workspace
from raven_reports.report.write import write_report

PLUG_IN = """
from torch import nn
from raven_solvers import ModelSettings

class Settings(ModelSettings):
    note: str = ""
    limit: int | None = None

class Model(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        self.linear = nn.Linear(size * size, 1)

    def forward(self, panels):
        return self.linear(panels[:, 8:].flatten(2))[..., 0]
"""
COMMON = """
seed: 5
train: {steps: 2, batch_size: 2, validations: 1, weight_decay: 0, compile: false}
space: {train.lr: {choices: [0.0003125, 0.000123456789]}}
search: {trials: 1}
confirm: {candidates: 1, seeds: 2}
"""
BUILT_IN = """
solver: johnny-act3
data: {size: 16, count: 20, seed: 3, style: RAVEN, layouts: [Center, L-R]}
model: {patch: 8, width: 8, heads: 1, encoder_depth: 1, reasoner_depth: 1, codebook_size: 4}
"""
# The profile's own value, which is not the default on this data.
ON_PGM = """
solver: johnny-act1
data: {folder: PGM, size: 16}
model: {patch: 8, width: 8, columns: false}
"""
OWN = """
solver: my solver.py
data: {folder: "Ann's $data", size: 8, max_train: 4}
model: {note: '"a b"; $(c)'}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "profile", "location"),
    [(BUILT_IN, "gpu", "my work"), (ON_PGM, "laptop", "workspace"), (OWN, "laptop", "workspace")],
    ids=["built-in", "pgm", "plug-in"],
)
def test_the_printed_commands_find_the_winners_runs(
    platform, capsys, tmp_path, undrawn, text, profile, location
):
    (folder := tmp_path / "studies").mkdir()
    (folder / "my solver.py").write_text(PLUG_IN)
    (folder / "study.yaml").write_text(text + COMMON)
    write_dataset(tmp_path / "Ann's $data")
    pgm = write_pgm(tmp_path / "PGM", counts=(4, 0, 0))
    for number, split in ((3, "val"), (4, "test")):  # problems that training does not see
        (pgm / f"PGM_neutral_train_{number}.npz").rename(pgm / f"PGM_neutral_{split}_{number}.npz")
    declared = load_study(folder / "study.yaml", profile=profile)
    study = run_study(declared, workspace=location, executor="inline", device="cpu").record
    workspace = Workspace.existing(location)
    winners = [trial.run_id for trial in study.phase("confirm")]
    runs = workspace.results.table("runs")

    def run_of(*words):
        status, output = platform(*words[1:])
        assert status == 0, output
        return re.search(r"^Run +(\w+)$", output, re.MULTILINE)[1]

    say_results(study, workspace.folder)
    output = capsys.readouterr().out
    commands = re.findall(r"platform train .*", output)
    assert [run_of(*shlex.split(each)) for each in commands] == winners
    assert f"Runs     {winners[0]} (seed 6), {winners[1]} (seed 7)" in output
    assert "train.optimizer" not in output  # the preset gives it

    report = write_report(study, workspace.reports)
    page = report.read("report.md").decode()
    (command,) = re.findall(r"platform train .*", page)
    assert command in html.unescape(report.read("report.html").decode())
    assert run_of(*shlex.split(command), "--workspace", location) == winners[0]
    assert f"--seed 7 gives run {winners[1]}" in page
    assert workspace.results.table("runs").equals(runs)  # none was added or trained again
