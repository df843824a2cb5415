"""Workspaces with made-up results, written as sweeps and ablations write theirs."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import numpy as np

from raven_data.families.layouts import LAYOUTS
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.study import StudyRecord

START = datetime(2026, 1, 1, tzinfo=UTC)
HOSTILE = "a_b & 50% {x} τ"
SPACE = {
    "model.codebook_size": {"choices": [16, 32, 64], "when": {}},
    "model.temperature": {"low": 0.01, "high": 10.0, "log": True, "when": {}},
    "train.lr": {"low": 0.001, "high": 0.01, "log": True, "when": {}},
}
_RULES = ("Constant", "Progression", "Arithmetic", "Distribute_Three")
_ATTRIBUTES = ("Number", "Type", "Size", "Color")


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def fractions(count, *key):
    """Evenly spread over [0, 1), and the same in every release of NumPy."""
    stream = hashlib.shake_128(repr(key).encode()).digest(4 * count)
    return np.frombuffer(stream, "<u4") / 2**32


def drawn(value):
    """To three digits, as the sampler proposes them."""
    return float(f"{value:.3g}")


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
    """A declared arm, with what it takes to make up its results."""
    return {
        "name": name,
        "solver": solver,
        "changes": changes or {},
        "settings": {key: each for key, each in (changes or {}).items() if "." in key},
        "tuning": sweep and "retuned",
        "made_up": {
            "skill": skill,
            "labels": labels,
            "sweep": sweep,
            "measures": measures,
            "seen": seen,
        },
    }


def benchmark(name, variant, layouts=("center_single",), *, train=None, splits=("test",)):
    generalization = variant.split("_")[2:]
    return {
        "name": name,
        "layouts": {each: LAYOUTS[each].column for each in layouts},
        "splits": list(splits),
        "train": train or variant,
        "test": variant,
        "generalization": generalization[0] if generalization else None,
    }


class MadeUp:
    def __init__(self, path, n_problems=200):
        self.results = Results(Folder.at(str(path / "results")))
        self.results.create()
        self.n_problems, self._minutes = n_problems, 0

    def now(self):
        self._minutes += 1
        return START + timedelta(minutes=self._minutes)

    def record(self, study_id):
        return StudyRecord.load(self.results, self.results.one("studies", study_id))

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
        declaration = {
            "kind": "ablation",
            "description": "Made-up results",
            "profile": profile,
            "seed": 0,
            "seeds": seeds,
            "reference": arms[0]["name"],
            "table": table,
            "datasets": datasets,
            "command": f"platform ablate study.yaml --seeds {n_seeds}",
            "arms": [{key: each[key] for key in each if key != "made_up"} for each in arms],
        }
        study = self._study(name, declaration, self._id(datasets[0]["train"]), study_id=study_id)
        wanted = [
            (each, data, seed, layouts)
            for each in arms
            for data in datasets
            for seed in seeds
            for layouts in ([[x] for x in data["layouts"]] if per_layout else [[*data["layouts"]]])
        ]
        for number, (each, data, seed, layouts) in enumerate(wanted):
            fate = (fates or {}).get((each["name"], data["name"], seed), "complete")
            if fate == "absent":
                continue
            made_up, state = each["made_up"], fate.replace("untested", "complete")
            run_id = digest(each["name"], data["train"], seed, layouts)
            skill = made_up["skill"] + 0.03 * (fractions(1, run_id)[0] - 0.5)
            self.run(
                run_id,
                each["solver"],
                seed,
                self._id(data["train"]),
                layouts,
                state,
                skill,
                made_up["labels"],
            )
            params = {
                "dataset": data["name"],
                "layouts": layouts,
                "test": self._id(data["test"]),
                "settings": {"train.lr": 0.004} if made_up["sweep"] else {},
                "sweep": made_up["sweep"],
            }
            self.trial(study, "ablate", number, run_id, state, skill, params, each["name"], seed)
            for split in data["splits"] * (fate == "complete"):
                self.score(
                    run_id,
                    params["test"],
                    layouts,
                    skill,
                    split,
                    made_up["measures"],
                    made_up["seen"],
                )
        return self.record(study["study_id"])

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
        declaration = {
            "solver": "johnny-act3",
            "profile": "laptop",
            "fixed": {},
            "space": SPACE,
            "layouts": {each: LAYOUTS[each].column for each in layouts},
            "search": {"trials": n_trials},
        }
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
            name_of_arm = study["chosen_arm"] if phase == "confirm" else None
            self.trial(study, phase, number, run_id, state, skill, params, name_of_arm, seed)
            if phase == "confirm":
                self.score(run_id, dataset, layouts, skill, seen=seen)
        return self.record(study["study_id"])

    def _id(self, variant):
        return f"{variant}@{digest(variant)}"

    def _study(self, name, declaration, dataset, chosen=None, study_id=None):
        row = {"study_id": study_id or digest(name), "study": name}
        row |= {"dataset": dataset, "chosen_arm": chosen}
        row |= {"declaration": json.dumps(declaration), "created": self.now()}
        self.results.put("studies", row["study_id"], [row])
        return row

    def trial(self, study, phase, number, run_id, state, value, params, arm=None, seed=0):
        row = {"study_id": study["study_id"], "study": study["study"], "phase": phase, "arm": arm}
        row |= {"number": number, "run_id": run_id, "state": state, "seed": seed}
        row |= {"value": None if state == "failed" else value, "params": json.dumps(params)}
        row["step"] = 1000 if state == "complete" else 300
        self.results.put("trials", f"{study['study_id']}-{phase}-{number:06}", [row])

    def run(self, run_id, solver, seed, dataset, layouts, state, skill, labels=()):
        time, steps = self.now(), 1000 if state == "complete" else 300
        row = {"run_id": run_id, "solver": solver, "seed": seed, "dataset": dataset, "steps": steps}
        row |= {
            "status": {"complete": "complete", "failed": "diverged"}.get(state, "partial"),
            "error": "diverged: not finite by step 300\nmore" if state == "failed" else None,
            "config": json.dumps({"model": {}, "train": {}}),
            "labels": list(labels),
            "val_accuracy": skill,
            "parameters": 4000 * len(solver),
            "flops": 12_345_678,
            "train_seconds": 20 + 10 * skill,
            "shared_seconds": 5.0,
            "device": "cpu",
            "version": "0.1.0",
            "started": time,
            "updated": time,
        }
        self.results.put("runs", run_id, [row])
        points = [
            {"run_id": run_id, "step": step, "name": name, "value": value, "time": time}
            for step in range(100, steps + 1, 100)
            for name, value in (
                ("val/accuracy", skill * (1 - 0.5 ** (step / 130))),
                ("train/loss", 100 / step),
            )
        ]
        self.results.put("metrics", run_id, points)
        if state == "complete":
            scoring = {
                "run_id": run_id,
                "step": steps,
                "dataset": dataset,
                "split": "val",
                "n": 200,
            }
            scoring |= {"correct": int(200 * skill), "time": time, "left_out": 0}
            self.results.put("evaluations", run_id, [scoring | {"layout": x} for x in layouts])

    def score(self, run_id, dataset, layouts, skill, split="test", measures=(), seen=None):
        """`seen` maps a layout to the problems that the run trained on, and so gets right."""
        scoring, time = {"run_id": run_id, "dataset": dataset, "split": split}, self.now()
        predictions, evaluations = [], []
        for index, layout in enumerate(layouts):
            difficulty = fractions(self.n_problems, dataset, split, layout)
            luck = fractions(self.n_problems, run_id, dataset, split, layout)
            correct = difficulty + 0.3 * (luck - 0.5) < skill - 0.02 * index
            trained_on = np.isin(np.arange(self.n_problems), (seen or {}).get(layout, ()))
            correct |= trained_on
            picks = (4 * fractions(4 * self.n_problems, dataset, split, layout, "rules")).astype(
                int
            )
            predictions += [
                scoring
                | {
                    "layout": layout,
                    "problem": number,
                    "choice": 0,
                    "correct": bool(correct[number]),
                    "trained_on": bool(trained_on[number]),
                }
                | {
                    "rules": [
                        f"0:{x}:{_RULES[pick]}" for x, pick in zip(_ATTRIBUTES, four, strict=True)
                    ]
                }
                for number, four in enumerate(picks.reshape(-1, 4).tolist())
            ]
            own = {name: skill - 0.01 * place for place, name in enumerate(measures)}
            counts = {"layout": layout, "n": int((~trained_on).sum())}
            counts |= {
                "correct": int(correct[~trained_on].sum()),
                "left_out": int(trained_on.sum()),
            }
            evaluations.append(
                scoring | counts | {"step": 1000, "measures": json.dumps(own), "time": time}
            )
        key = f"{run_id}-{dataset.partition('@')[2]}-{split}"
        self.results.put("predictions", key, predictions)
        self.results.put("evaluations", f"{key}-{digest(time)[:8]}", evaluations)
