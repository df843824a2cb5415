"""Make up workspaces of results, written as sweeps and ablations write theirs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta

import numpy as np

from raven_data.families.layouts import LAYOUTS
from raven_reports.store.declaration import (
    AblationDeclaration,
    Arm,
    Benchmark,
    Parameter,
    SweepDeclaration,
)
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results, Scored
from raven_reports.store.rows import Evaluation, Metric, Prediction, Run, RunConfig, StudyRow, Trial
from raven_reports.store.study import StudyRecord

START = datetime(2026, 1, 1, tzinfo=UTC)
HOSTILE = "a_b & 50% {x} τ"
SPACE = {
    "model.codebook_size": Parameter(choices=(16, 32, 64)),
    "model.temperature": Parameter(low=0.01, high=10.0, log=True),
    "train.lr": Parameter(low=0.001, high=0.01, log=True),
}
_RULES = ("Constant", "Progression", "Arithmetic", "Distribute_Three")
_ATTRIBUTES = ("Number", "Type", "Size", "Color")


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def fractions(count, *key):
    """Return numbers evenly spread over [0, 1), which are the same in every release of NumPy."""
    stream = hashlib.shake_128(repr(key).encode()).digest(4 * count)
    return np.frombuffer(stream, "<u4") / 2**32


def drawn(value):
    """Round a value to three digits, as the sampler does."""
    return float(f"{value:.3g}")


@dataclass(frozen=True, kw_only=True, eq=False)
class MadeUpArm(Arm):
    """Adds to a declared arm what it takes to make up its results."""

    skill: float
    labels: Sequence[str]
    sweep: str | None
    measures: Sequence[str]
    seen: Mapping[str, Sequence[int]] | None

    def declared(self):
        return Arm(**{each.name: getattr(self, each.name) for each in fields(Arm)})


def arm(
    name,
    solver="johnny-act3",
    *,
    skill=0.8,
    labels=(),
    changes=None,
    sweep=None,
    measures=(),
    seen=None,
):
    return MadeUpArm(
        name=name,
        solver=solver,
        changes=changes or {},
        settings={key: each for key, each in (changes or {}).items() if "." in key},
        tuning="retuned" if sweep else None,
        skill=skill,
        labels=labels,
        sweep=sweep,
        measures=measures,
        seen=seen,
    )


def benchmark(name, variant, layouts=("center_single",), *, train=None, splits=("test",)):
    generalization = variant.split("_")[2:]
    return Benchmark(
        name=name,
        layouts={each: LAYOUTS[each].column for each in layouts},
        splits=list(splits),
        train=train or variant,
        test=variant,
        generalization=generalization[0] if generalization else None,
    )


class MadeUp:
    def __init__(self, path, n_problems=200):
        self.results = Results.at(Folder.at(str(path / "results")))
        self.results.create()
        self.n_problems, self._minutes = n_problems, 0

    def now(self):
        self._minutes += 1
        return START + timedelta(minutes=self._minutes)

    def record(self, study_id):
        """Read a study afresh. A record that was read earlier does not follow later writes."""
        return StudyRecord(self.results, self.results.study(study_id))

    def lose(self, table, run_id):
        """Delete a run's files in one table, as an accident might."""
        for path in self.results.files_by_run(run_id).get(run_id, ()):
            if path.startswith(table):
                self.results.folder.delete(path)

    def ablation(
        self,
        name,
        arms,
        datasets,
        *,
        n_seeds=3,
        table=None,
        profile="laptop",
        fates=None,
        per_layout=False,
        study_id=None,
    ):
        """`fates` maps (arm, dataset, seed) to "failed", "running", "untested" or "absent"."""
        seeds = list(range(100, 100 + n_seeds))
        declaration = AblationDeclaration(
            description="Made-up results",
            profile=profile,
            seeds=seeds,
            reference=arms[0].name,
            table=table,
            datasets=datasets,
            command=f"platform ablate study.yaml --seeds {n_seeds}",
            arms=[each.declared() for each in arms],
        )
        study = self._study(name, declaration, self._id(datasets[0].train), study_id=study_id)
        wanted = [
            (each, data, seed, layouts)
            for each in arms
            for data in datasets
            for seed in seeds
            for layouts in ([[x] for x in data.layouts] if per_layout else [[*data.layouts]])
        ]
        for number, (each, data, seed, layouts) in enumerate(wanted):
            fate = (fates or {}).get((each.name, data.name, seed), "complete")
            if fate == "absent":
                continue
            state = fate.replace("untested", "complete")
            run_id = digest(each.name, data.train, seed, layouts)
            skill = each.skill + 0.03 * (float(fractions(1, run_id)[0]) - 0.5)
            train, test = self._id(data.train), self._id(data.test)
            self.run(run_id, each.solver, seed, train, layouts, state, skill, each.labels)
            params = {"train.lr": 0.004} if each.sweep else {}
            place = {"dataset": data.name, "layouts": tuple(layouts), "test": test}
            place["sweep"] = each.sweep
            self.trial(
                study, "ablate", number, run_id, state, skill, params, each.name, seed, **place
            )
            if fate == "complete":
                for split in data.splits:
                    self.score(run_id, test, layouts, skill, split, each.measures, each.seen)
        return self.record(study.study_id)

    def sweep(
        self,
        name,
        n_trials=12,
        *,
        variant="generated_I-RAVEN",
        layouts=("center_single",),
        labels=(),
        n_seeds=3,
        seen=None,
    ):
        """Only the learning rate matters, and the higher the better."""
        declaration = SweepDeclaration(
            solver="johnny-act3",
            profile="laptop",
            fixed={},
            space=SPACE,
            layouts={each: LAYOUTS[each].column for each in layouts},
            search={"trials": n_trials},
        )
        dataset = self._id(variant)
        draws = [fractions(4, name, number) for number in range(n_trials)]
        best = int(np.argmax([each[2] for each in draws]))
        study = self._study(name, declaration, dataset, f"trial {best}" if n_seeds else None)
        searches = [("search", number, number, 0) for number in range(n_trials)]
        for phase, number, source, seed in searches + [
            ("confirm", n, best, n + 1) for n in range(n_seeds)
        ]:
            size, temperature, rate, noise = map(float, draws[source])
            params = dict(
                zip(
                    SPACE,
                    [16 << int(3 * size), drawn(0.01 * 1000**temperature), drawn(0.001 * 10**rate)],
                    strict=True,
                )
            )
            run_id = digest(name, phase, number)
            skill = (
                0.5 + 0.4 * rate + 0.02 * (noise if phase == "search" else fractions(1, run_id)[0])
            )
            state = "pruned" if rate < 0.3 and source != best else "complete"
            self.run(run_id, "johnny-act3", seed, dataset, layouts, state, skill, labels)
            name_of_arm = study.chosen_arm if phase == "confirm" else None
            self.trial(study, phase, number, run_id, state, skill, params, name_of_arm, seed)
            if phase == "confirm":
                self.score(run_id, dataset, layouts, skill, seen=seen)
        return self.record(study.study_id)

    def _id(self, variant):
        return f"{variant}@{digest(variant)}"

    def _study(self, name, declaration, dataset, chosen=None, study_id=None):
        row = StudyRow(
            study_id=study_id or digest(name),
            study=name,
            declaration=declaration,
            dataset=dataset,
            chosen_arm=chosen,
            created=self.now(),
        )
        self.results.put_study(row)
        return row

    def trial(self, study, phase, number, run_id, state, value, params, arm=None, seed=0, **place):
        trial = Trial(
            study_id=study.study_id,
            study=study.study,
            phase=phase,
            arm=arm,
            number=number,
            run_id=run_id,
            state=state,
            value=None if state == "failed" else value,
            step=1000 if state == "complete" else 300,
            seed=seed,
            params=params,
            **place,
        )
        self.results.put_trial(trial)

    def run(self, run_id, solver, seed, dataset, layouts, state, skill, labels=()):
        time, steps = self.now(), 1000 if state == "complete" else 300
        run = Run(
            run_id=run_id,
            solver=solver,
            seed=seed,
            status={"complete": "complete", "failed": "diverged"}.get(state, "partial"),
            config=RunConfig(model={}, train={}),
            dataset=dataset,
            steps=steps,
            val_accuracy=skill,
            parameters=4000 * len(solver),
            flops=12_345_678,
            labels=list(labels),
            train_seconds=20 + 10 * skill,
            shared_seconds=5.0,
            error="diverged: not finite by step 300\nmore" if state == "failed" else None,
            device="cpu",
            version="0.1.0",
            started=time,
            updated=time,
        )
        self.results.put_run(run)
        metrics = [
            Metric(run_id=run_id, step=step, name=name, value=value, time=time)
            for step in range(100, steps + 1, 100)
            for name, value in (
                ("val/accuracy", skill * (1 - 0.5 ** (step / 130))),
                ("train/loss", 100 / step),
            )
        ]
        self.results.put_metrics(run_id, metrics)
        if state == "complete":
            scored = Scored(run_id, dataset, "val")._asdict()
            counts = {"n": 200, "correct": int(200 * skill), "left_out": 0}
            rows = [
                Evaluation(**scored, **counts, step=steps, layout=x, time=time) for x in layouts
            ]
            self.results.put_validation(run_id, rows)

    def score(self, run_id, dataset, layouts, skill, split="test", measures=(), seen=None):
        """`seen` maps a layout to the problems that the run trained on, and so gets right."""
        scored, time = Scored(run_id, dataset, split), self.now()
        predictions, evaluations = [], []
        for index, layout in enumerate(layouts):
            difficulty = fractions(self.n_problems, dataset, split, layout)
            luck = fractions(self.n_problems, run_id, dataset, split, layout)
            correct = difficulty + 0.3 * (luck - 0.5) < skill - 0.02 * index
            trained_on = np.isin(np.arange(self.n_problems), (seen or {}).get(layout, ()))
            correct |= trained_on
            picks = 4 * fractions(4 * self.n_problems, dataset, split, layout, "rules")
            place = scored._asdict() | {"layout": layout}
            predictions += [
                Prediction(
                    **place,
                    problem=number,
                    choice=0,
                    correct=bool(correct[number]),
                    rules=[f"0:{x}:{_RULES[y]}" for x, y in zip(_ATTRIBUTES, four, strict=True)],
                    trained_on=bool(trained_on[number]),
                )
                for number, four in enumerate(picks.astype(int).reshape(-1, 4).tolist())
            ]
            evaluations.append(
                Evaluation(
                    **place,
                    step=1000,
                    n=int((~trained_on).sum()),
                    correct=int(correct[~trained_on].sum()),
                    left_out=int(trained_on.sum()),
                    measures={name: skill - 0.01 * rank for rank, name in enumerate(measures)},
                    time=time,
                )
            )
        self.results.put_predictions(scored, predictions)
        self.results.add_scoring(evaluations)
