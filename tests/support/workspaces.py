"""Small made-up workspaces with weights, and what their reports say."""

from dataclasses import replace

import raven_platform as rp
from made_up import MadeUp, arm, benchmark
from raven_platform.workspace.workspace import Workspace
from raven_reports.analysis.experiment import Experiment
from raven_reports.formats import Table
from raven_reports.report.sections import Contents
from raven_reports.tables.scorings import scorings_table

DATA = [benchmark("d", "generated_I-RAVEN")]


class Lab(MadeUp):
    def __init__(self, path, n_problems=20):
        super().__init__(path, n_problems)
        self.path, self.workspace = path, Workspace.existing(str(path))

    def run(self, run_id, solver, seed, dataset, layouts, state, *given):
        super().run(run_id, solver, seed, dataset, layouts, state, *given)
        name = "final.pt" if state == "complete" else "latest.pt"
        self.workspace.checkpoints.write(f"{run_id}/{name}", f"{self.path.name} {run_id}".encode())

    def arms(self, name, *arms, n_seeds=1, **options):
        arms = [arm(each) if isinstance(each, str) else each for each in arms]
        return self.ablation(name, arms, DATA, n_seeds=n_seeds, **options)

    def change(self, run_id, **fields):
        self.results.put_run(replace(self.results.run(run_id), **fields))

    def start_from(self, run_id, start):
        config = self.results.run(run_id).config
        self.change(run_id, config=replace(config, train={"start_from": start}))

    def share_stage(self, stage, *run_ids):
        self.workspace.checkpoints.write(f"first-stages/{stage}.pt", b"stage")
        for run_id in run_ids:
            self.change(run_id, first_stage_id=stage)


def reports(workspace):
    """Return each study's warnings and tables, but for the one that counts the whole workspace."""
    found = {}
    for study in rp.load_results(workspace).studies():
        contents = Contents(study.record)
        wanted = "ablation", "accuracy", "candidates", "search", "budget", "rules"
        shown = (each.content for each in contents.sections if each.name in wanted)
        tables = [(x.caption, x.rows, x.notes, x.remarks) for x in shown if isinstance(x, Table)]
        found[study.record.name] = tables, contents.warnings
    return found


def n_scorings(workspace, study):
    """Return the scorings of test that the study's report counts for it, and for the workspace."""
    (row,) = scorings_table(Experiment(rp.load_results(workspace).study(study).record)).rows
    return int(row[2]), int(row[5])
