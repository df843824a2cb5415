"""Studies whose runs take a few hundredths of a second, and whose results can be steered."""

import raven_platform as rp

# Its metric `val/spare` is the setting of that name. With `skill` it picks the most typical option,
# which is often right among RAVEN's.
DIAL = """
import torch
from torch import nn
from raven_solvers import ModelSettings

class Settings(ModelSettings):
    width: int = 2
    spare: float = 0.0
    kind: str = "a"
    skill: float = 0.0

class Model(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        self.settings = settings
        width = settings.width
        self.panel = nn.Sequential(nn.Linear(size * size, width), nn.Linear(width, 1))

    def forward(self, panels):
        options = panels[:, 8:].flatten(2)
        oddness = torch.cdist(options, options, p=1).sum(2)
        return self.panel(options).squeeze(2) - self.settings.skill * oddness

    def forward_with_metrics(self, panels):
        spare = torch.full((len(panels),), self.settings.spare)
        return self(panels), {"spare": spare, "root": spare.sqrt()}
"""
BASE = {
    "data.count": 100,
    "data.size": 8,
    "train.steps": 4,
    "train.batch_size": 2,
    "train.validations": 2,
    "train.optimizer": "adam",
    "train.augment": False,
    "train.jitter": 0,
}


def cheap_study(folder, content, overrides=None, name="cheap"):
    (folder / "dial.py").write_text(DIAL)
    budget = {} if "arms" in content else {"confirm.seeds": 1, "confirm.candidates": 1}
    searched = content.get("space", {})
    base = {key: each for key, each in (BASE | budget).items() if key not in searched}
    content = {"solver": str(folder / "dial.py"), **base, **content}
    return rp.load_study(content, profile="laptop", overrides=overrides, name=name)


def run_cheap(folder, content, overrides=None, name="cheap", **options):
    study = cheap_study(folder, content, overrides, name)
    return rp.run_study(study, workspace=folder / "workspace", executor="inline", **options)
