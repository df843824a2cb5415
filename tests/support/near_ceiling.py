"""Make up ablations like a paper's: many arms, seven layouts, and accuracies near 99."""

from made_up import START, MadeUp, arm, benchmark, fractions
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_reports.store.rows import Metric

DATASETS = [benchmark(each, f"generated_{each}", RAVEN_LAYOUTS) for each in ("RAVEN", "I-RAVEN")]
SKILLS = {
    "Johnny ACT1": 1.14,
    "Johnny ACT2": 1.15,
    "Johnny ACT3": 1.18,
    "ACT3 without the reconstruction loss": 1.165,
    "Johnny ACT4": 1.17,
    "Johnny ACT4-": 1.143,
    "RS-Tran": 1.12,
    "Options only": 0.2,
}


class NearCeiling(MadeUp):
    """Logs what the training loop logs. A skill above 1 still leaves a few wrong answers."""

    def run(self, run_id, solver, seed, dataset, layouts, state, skill, labels=()):
        final = min(skill, 0.99 + 0.1 * (skill - 1.14))
        super().run(run_id, solver, seed, dataset, layouts, state, final, labels)
        metrics = []
        for step, luck in zip(range(100, 1001, 100), fractions(10, run_id), strict=True):
            error = 1 - final + final * 0.5 ** (step / 90) * (0.8 + 0.4 * luck)
            values = {"val/accuracy": 1 - error, "train/accuracy": 1 - 0.7 * error}
            values |= {"loss/total": 2 * error, "val/loss": 3 * error, "loss/l0_answer": 2 * error}
            if solver == "johnny-act3":
                values |= {"loss/l2_codebook": 10 / step, "val/codebook_usage": 0.9 - step / 4000}
                values |= {"val/codebook_perplexity": 20 + 3 * luck}
            metrics += [
                Metric(run_id=run_id, step=step, name=name, value=value, time=START)
                for name, value in values.items()
            ]
        self.results.put_metrics(run_id, metrics)

    def many_arms(self, n_seeds=2):
        arms = [
            arm(name, "johnny-act3" if "ACT3" in name else "johnny-act1", skill=skill)
            for name, skill in SKILLS.items()
        ]
        return self.ablation("arms", arms, DATASETS, n_seeds=n_seeds, table="johnny-1")

    def grid(self, datasets=DATASETS, n_seeds=2):
        arms = [arm("ACT2", "johnny-act2", skill=1.14)]
        for row, size in enumerate((16, 64)):
            for column, tau in enumerate((10.0, 1.0, 0.1)):
                changes = {"model.codebook_size": size, "model.temperature": tau}
                skill = 1.17 - 0.02 * row - 0.02 * abs(column - 1)
                arms.append(arm(f"K={size}, τ={tau:g}", changes=changes, skill=skill))
        return self.ablation("grid", arms, datasets, n_seeds=n_seeds)
