"""The digests that keep unedited code out of a run's name, and the revisions behind them."""

import json

import pytest

import digests
from common import finish, tiny_job
from raven_data.code.syntax import syntax_of
from raven_solvers.recipes import PLAIN_LAPTOP
from raven_solvers.registry import SOLVERS

SOURCE = """
import os.path, numpy as np
from . import sibling

class Net:
    def forward(self, x, *, scale=None, **more):
        return {**more, "text": f"{x!r:>{scale}} ℓ"}, lambda: x[0] * 0.5
"""
# By solver: its family's revision, and the last training and validation loss of a tiny run.
RESULTS = {
    "johnny-act3": (1, 3.24227, 2.06942),
    "johnny-act4": (1, 2.05447, 2.07853),
    "johnny-act4-straw": (1, 2.11303, 2.07474),
    "johnny-aggexc": (1, 2.06908, 2.08163),
    "johnny-act1-rules": (1, 4.11519, 2.0726),
    "rs-tran": (1, 2.11311, 2.07995),
    "alans": (1, 7.06356, 2.07903),
    "scl": (1, 2.07945, 2.07944),
    "copinet": (1, 0.607063, 2.07944),
    "wren": (1, 3.17139, 2.07945),
    "options-only": (1, 2.07926, 2.07944),
    "predrnet": (1, 2.02384, 2.07931),
    "rel-base": (1, 1.98856, 2.07948),
    "mrnet": (1, 4.28888, 2.07944),
    "rs-cnn": (1, 2.16763, 2.07944),
    "resnet": (1, 2.11358, 2.04612),
    "resnet-drt": (1, 2.10666, 2.05052),
    "sran": (1, 2.08002, 2.07946),
    "savir-t": (1, 2.07917, 2.07825),
    "len": (1, 2.3435, 2.07966),
    "mxgnet": (1, 2.08445, 2.08891),
    "triple-cfn-like": (1, 2.08897, 2.07933),
}
# The results were taken under the plain recipe, where these have its value or else this one.
RETUNED = {"train.hold": 0, "train.final_lr_share": 0.018} | dict.fromkeys(
    ("train.warmup", "train.decay", "train.lr", "train.weight_decay", "train.jitter")
)


def test_the_digests_are_current():
    """If this fails, raise the revision of whatever gives other results now; run `make digests`."""
    for path, expected in digests.tables().items():
        assert json.loads(path.read_text()) == expected


@pytest.mark.parametrize("solver", RESULTS)
def test_a_revision_keeps_its_results(solver, dataset, workspace):
    settings = {"train.steps": 3, "train.validations": 1}
    if SOLVERS[solver].family.name in ("johnny", "rs-tran"):
        settings = {key: PLAIN_LAPTOP.get(key, x) for key, x in RETUNED.items()} | settings
    if solver == "johnny-act3":
        settings["model.enumeration_weight"] = 0.25  # the preset's value at the time
    run = finish(tiny_job(dataset, workspace, settings, solver))
    last = {row.name: row.value for row in workspace.results.metrics(run.run_id)}
    result = SOLVERS[solver].family.revision, last["loss/total"], last["val/loss"]
    assert result == pytest.approx(RESULTS[solver], rel=1e-3)


def test_a_digest_is_the_same_on_every_python():
    assert syntax_of(SOURCE, "lab") == (
        "bc3737bb33c97a99",
        ("os.path", "numpy", "lab.sibling"),
        False,
    )


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("class Net:", 'class Net:  # a comment\n    """A docstring."""\n', False),
        ("x[0] * 0.5", "(x[0]*.50)", False),
        ("0.5", "0.25", True),
        ("x[0]", "x[False]", True),
        ("scale=None", "scale=0", True),
        ("scale=None", "scale", True),
        ("x[0] * 0.5", "0.5 * x[0]", True),
        ("!r", "", True),
    ],
)
def test_a_digest_follows_what_the_code_does(old, new, matters):
    assert (syntax_of(SOURCE.replace(old, new)).digest != syntax_of(SOURCE).digest) == matters
