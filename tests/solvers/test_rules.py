import math
import re
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import literal_johnny
from common import CPU, table, tiny_flags, write_dataset
from pgm import write_pgm
from raven_data.cache.prepare import prepare
from raven_data.families.family import PGM, RAVEN
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_data.records import rule_labels
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.models.johnny.model import Johnny
from raven_solvers.models.johnny.rules import RuleHeads
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.settings import TrainSettings
from raven_solvers.training.batches import Batches

SMALL = {"patch": 8, "width": 8, "heads": 2, "encoder_depth": 1, "reasoner_depth": 1}
ACT1 = SMALL | {"codebook_size": 0, "enumeration_weight": 0}
RULES = ("Constant", "Progression", "Arithmetic", "Distribute_Three")
CENTER = ["0:Number/Position:Constant", "0:Type:Constant", "0:Size:Arithmetic", "0:Color:Constant"]


def matrix_of(labels):
    """One problem's rule matrix with these rules, and its meaningful rows."""
    is_pgm = any(label.startswith(("shape", "line")) for label in labels)
    columns = PGM.rule_columns if is_pgm else RAVEN.rule_columns
    rules = torch.zeros(1, 4 if is_pgm else 8, len(columns))
    for row, label in enumerate(labels):
        words = re.split("[:/]", label)
        rules[0, 4 if words[0] == "1" else row] = torch.tensor([x in words for x in columns])
    return rules, rules.any(2)


def heads(kind):
    torch.manual_seed(0)
    return RuleHeads(JohnnySettings(**ACT1, rule_labels=kind)).double()


@pytest.mark.parametrize(
    ("kind", "labels", "odds"),
    [
        ("raven", CENTER, 7 * 4**3),
        ("raven", CENTER[:-1], 7 * 4**2),
        ("raven", [*CENTER, "1:Position:Arithmetic"], 7 * 4**3 * 7),
        ("raven", [], 1),
        ("pgm", ["line:type:XOR"], 6**5 * 6**5),
    ],
)
def test_a_blind_guess_costs_the_log_of_its_odds_against_what_the_labels_state(kind, labels, odds):
    loss = heads(kind)(torch.zeros(1, 2, 8, dtype=torch.double), *matrix_of(labels))
    assert loss.item() == pytest.approx(math.log(odds))


def test_each_pgm_head_aims_at_the_one_combination_of_its_own_rules():
    rule_heads = heads("pgm")
    patterns = torch.randn(1, 2, 8, dtype=torch.double)
    loss = rule_heads(
        patterns, *matrix_of(["shape:color:OR", "shape:type:progression", "line:type:XOR"])
    )
    classes = int("30001", 6), int("00002", 6)
    logits = torch.cosine_similarity(patterns[0, :, None], rule_heads.vectors, dim=-1) / 0.1
    assert_close(loss, -logits.log_softmax(1)[(0, 1), classes].sum(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("columns", [False, True])
def test_values_and_gradients_equal_the_literal_equation(dataset, columns):
    torch.manual_seed(0)
    settings = JohnnySettings(**ACT1, columns=columns, rule_labels="raven", rule_weight=0.3)
    model = Johnny(settings, dataset.size).double()
    batch = Batches(dataset.split("train"), TrainSettings(batch_size=2), 0, CPU).at(0)
    batch = batch._replace(panels=batch.panels.double())
    expected = 0
    for panels, record in zip(batch.panels, batch.records, strict=True):
        rules = tuple(label.split(":")[2] for label in rule_labels(record)[1:])
        combination = list(product(RULES, repeat=3)).index(rules)  # Center's first is Constant
        expected += literal_johnny.rule_loss(model, panels, head=0, combination=combination) / 2
    ours = losses_of(model, batch, Moment(0.0, False, torch.Generator()))
    assert_close(ours["l5_rules"], expected)
    assert_close(ours["total"], ours["l0_answer"] + 0.3 * expected)
    assert_close(
        *(
            torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
            for loss in (ours["l5_rules"], expected)
        )
    )


def test_the_labels_of_all_layouts_are_known_and_others_are_refused():
    data = prepare(generated_sources(Recipe(), tuple(RAVEN_LAYOUTS), 20), 8)
    records = np.concatenate([part.open()[:] for part in data.parts])
    assert {"1:Position:Arithmetic", "0:Number:Progression"} <= set().union(
        *map(rule_labels, records)
    )
    rules, meaningful = (torch.tensor(records[x].copy()) for x in ("rule_matrix", "meaningful"))
    patterns = torch.randn(len(rules), 2, 8, dtype=torch.double)
    assert heads("raven")(patterns, rules.float(), meaningful).isfinite()
    with pytest.raises(RuntimeError, match="does not know"):
        heads("raven")(patterns[:1], *matrix_of(["0:Number/Position:Arithmetic"]))


@pytest.mark.slow
def test_pgm_trains_with_its_own_kind_of_labels_only(platform, workspace, tmp_path):
    write_pgm(tmp_path / "pgm")
    command = ("train", "johnny-act1-rules", "--data", "pgm", *tiny_flags({"train.steps": 30}))
    status, output = platform(*command, "--set", "model.rule_labels=raven")
    assert (status, "set it to pgm" in output) == (2, True)
    assert platform(*command)[0] == 0
    first, *_, last = table(workspace, "metrics").query("name == 'loss/l5_rules'").value
    assert last < first / 2


def test_data_without_labels_is_refused(platform, tmp_path):
    file = write_dataset(tmp_path / "data") / "RAVEN_0_train.npz"
    with np.load(file) as stored:
        kept = {key: stored[key] for key in ("image", "target")}
    np.savez(file, **kept)
    status, output = platform("train", "johnny-act1-rules", "--data", "data", *tiny_flags())
    assert (status, "needs rule labels" in output) == (2, True)
