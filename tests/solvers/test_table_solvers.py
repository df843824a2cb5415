"""The solvers of the published tables' other rows, against versions that take no shortcut."""

from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from building import built, matrices, n_parameters, published
from common import CPU, REPOSITORY, TINY, assignments
from made_up import MadeUp, arm, benchmark
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS
from raven_data.problem import DataError
from raven_platform.errors import InputError
from raven_platform.study.load import load_study, single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_reports.published.forms import FORMS
from raven_reports.report.sections import Contents
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.model import Batch
from raven_solvers.models.baselines.layers import with_shuffled_options
from raven_solvers.models.resnet.tree import structure_bits, trees_of
from raven_solvers.models.triple_cfn_like.model import decorrelation_loss
from raven_solvers.solver import PROFILES

SOLVERS = ("resnet", "resnet-drt", "sran", "savir-t", "len", "mxgnet", "triple-cfn-like")
ROWS = ((0, 1, 2), (3, 4, 5), (6, 7, 8))
COLUMNS = ((0, 3, 6), (1, 4, 7), (2, 5, 8))
EXACT = {"atol": 1e-10, "rtol": 1e-10}


def tiny(solver, settings=None):
    return built(solver, "laptop", *assignments(settings, solver)).double().eval()


def problems(count=2, size=TINY["data.size"]):
    return torch.rand(count, 16, size, size, dtype=torch.double)


def losses(model, panels, rules=None, layout="center_single"):
    """As the loop asks for them, with the same rule labels for every problem."""
    labels = torch.zeros(8, 9) if rules is None else rules
    records = np.array([(labels.numpy(),)] * len(panels), [("rule_matrix", "u1", labels.shape)])
    batch = Batch(panels, torch.arange(len(panels)), records, [LAYOUTS[layout]] * len(panels))
    given = () if rules is None else ("rules",)
    return losses_of(model, batch, Moment(0.0, late=True, rng=torch.Generator(), labels=given))


@pytest.mark.parametrize(
    ("solver", "settings", "count"),
    [
        ("resnet", [], 11_499_430),
        ("resnet-drt", [], 11_499_430 + 1_755_324),
        ("sran", ["model.rule_weight=1"], 44_030_217),
        ("sran", [], 44_030_217 - (512 * 9 + 9)),  # without the rule loss, it has no head for it
    ],
)
def test_published_sizes_have_the_published_parameters(solver, settings, count):
    assert n_parameters(published(solver, *settings)) == count


def test_savir_t_has_about_23_million_parameters_and_49_tokens():
    model = published("savir-t")
    assert model.backbone(torch.empty(1, 1, 160, 160, device="meta")).shape == (1, 49, 512)
    assert round(n_parameters(model), -6) == 23_000_000


def literal_rule(fusion, first, second, of_cells, of_line, of_pair):
    """Return the rule vector of two lines, given how each level sees a stack of panels."""
    lines = [
        torch.cat([fusion.of_line(of_cells(each).flatten(-2)), of_line(each)], -1)
        for each in (first, second)
    ]
    fused = sum(fusion.of_pair(torch.cat(each, -1)) for each in permutations(lines))
    return fusion.of_rule(torch.cat([fused, of_pair(first, second)], -1))


def literal_agreements(rule, matrix):
    def both_ways(i, j):
        return torch.cat([rule(matrix[[*x[i]]], matrix[[*x[j]]]) for x in (ROWS, COLUMNS)])

    return both_ways(0, 1) @ both_ways(0, 2), both_ways(0, 1) @ both_ways(1, 2)


def literal_sran(model, matrix):
    def of_cells(line):
        return model.see_panel(line[:, None]).mean(1)

    def of_line(line):
        return model.see_line(line[None])[0].mean(0)

    def of_pair(*lines):
        return sum(model.see_pair(torch.cat(each)[None])[0].mean(0) for each in permutations(lines))

    def rule(first, second):
        return literal_rule(model.fusion, first, second, of_cells, of_line, of_pair)

    return sum(literal_agreements(rule, matrix))


def literal_savir_t(model, matrix):
    def of_cells(line):
        return model.layer(line).transpose(0, 1)

    def across(*lines):
        return model.layer(torch.cat(lines).transpose(0, 1)).sum(1)

    def rule(first, second):
        return literal_rule(model.fusion, first, second, of_cells, across, across).mean(0)

    first, second = literal_agreements(rule, model.backbone(matrix[:, None]))
    share = model.balance.sigmoid()
    return share * first + (1 - share) * second


def literal_len(model, matrix):
    vectors = model.embed(torch.cat([model.cnn(matrix[None])[0].flatten(1), torch.eye(9)], 1))
    overview, total = model.overview(matrix[None, :8])[0], 0
    for triple in combinations(range(9), 3):
        network = model.of_lines if triple in ROWS + COLUMNS else model.of_others
        total += network.relate(torch.cat([*vectors[[*triple]], overview])[None])[0]
    return model.head(total)[0]


def literal_triple_cfn_like(model, matrix):
    scores, n_concepts = [], len(model.concepts)
    for view in model.encoder(matrix[None])[0].transpose(0, 1):
        order = (*ROWS[:2], *COLUMNS[:2], ROWS[2], COLUMNS[2])
        lines = model.fuse_line(torch.stack([view[[*line]].flatten() for line in order]))
        concepts = model.read_concepts(torch.cat([model.concepts, lines[:4]])[None])[0, :n_concepts]
        tokens = torch.cat([concepts[:, None], lines[:, None] + model.positions])
        scores.append(model.head(model.respond(tokens)[:n_concepts, 0]))
    return torch.cat(scores).mean()


@pytest.mark.parametrize(
    ("solver", "literal"),
    [
        ("sran", literal_sran),
        ("savir-t", literal_savir_t),
        ("len", literal_len),
        ("triple-cfn-like", literal_triple_cfn_like),
    ],
)
@torch.no_grad()
def test_scores_equal_those_of_each_completed_matrix_alone(solver, literal):
    model, batch = tiny(solver, {} if solver == "len" else {"model.columns": True}), problems()
    if solver == "savir-t":
        model.balance.fill_(1)  # it starts even, which would hide a swap
    expected = torch.stack([literal(model, matrix) for matrix in matrices(batch)])
    assert_close(model(batch).flatten(), expected, **EXACT)


@torch.no_grad()
def test_sran_has_no_use_for_a_swap_of_the_given_rows():
    model, batch = tiny("sran"), problems()
    assert_close(model(batch[:, [3, 4, 5, 0, 1, 2, *range(6, 16)]]), model(batch), **EXACT)


@torch.no_grad()
def test_no_token_of_savir_t_attends_to_itself():
    layer = tiny("savir-t").layer
    tokens = torch.randn(1, 2, layer.merge.out_features, dtype=torch.double)
    values = layer.project(tokens).chunk(3, 2)[2]
    mixed = tokens + layer.merge(values.flip(1))  # of two tokens, each can see only the other
    assert_close(layer(tokens), mixed + layer.feed_forward(mixed), **EXACT)


@torch.no_grad()
def test_mxgnets_graph_equals_one_that_takes_each_edge_alone():
    graph = tiny("mxgnet").graph
    n_nodes = len(graph.place_tags)
    nodes = torch.randn(3, n_nodes, graph.link.out_features // 2, dtype=torch.double)
    *starts, ends = (torch.cat([panel, torch.eye(n_nodes)], 1) for panel in nodes)

    def edge(start, end):
        parts = graph.norm(graph.link(torch.cat([start, end]))[None]).relu().chunk(4, 1)
        return torch.cat([layer(x)[0] for layer, x in zip(graph.layers, parts, strict=True)])

    def gated(panel, end):
        edges = torch.stack([edge(start, end) for start in panel])
        pooled = torch.cat([edges.sum(0), edges.mean(0), edges.amax(0)])
        return pooled * graph.gate(pooled).sigmoid()

    arrivals = [torch.cat([gated(panel, end) for panel in starts]) for end in ends]
    assert_close(graph(nodes[None])[0], graph.join(torch.stack(arrivals)), **EXACT)


@torch.no_grad()
def test_drt_follows_each_layouts_own_tree():
    tree, layouts = tiny("resnet-drt").tree, list(RAVEN_LAYOUTS.values())
    features = torch.rand(len(layouts), tree.root.out_features, dtype=torch.double)
    trees = trees_of(layouts, CPU)

    def node(layer, label, inputs):
        return layer(torch.cat([tree.read_label(tree.label_vectors[label]), inputs])).relu()

    rows = zip(layouts, trees, features, tree(features, trees), strict=True)
    for layout, labels, own, found in rows:
        branches = sum(
            node(tree.component, labels[1 + index], node(tree.leaf, labels[3 + index], own))
            for index in range(len(layout.components))
        )
        assert_close(found, node(tree.root, 0, node(tree.structure, labels[0], branches)), **EXACT)


def test_the_structure_bits_tell_the_layouts_apart():
    bits = structure_bits(trees_of(list(RAVEN_LAYOUTS.values()), CPU))
    assert bits.sum(1).tolist() == [3, 3, 3, 5, 5, 5, 5]
    assert bits.unique(dim=0).shape == (7, 21)


def test_drt_refuses_pgm_in_training_and_in_scoring():
    with pytest.raises(InputError, match="PGM has none; use resnet"):
        single_run_setup("resnet-drt", "laptop", {}).check_layouts(["neutral"])
    with pytest.raises(DataError, match="PGM has none"):
        tiny("resnet-drt")(problems(1), [LAYOUTS["neutral"]])


def test_shuffling_moves_the_answer_with_its_panel_and_spares_the_context():
    panels, targets = problems(8), torch.arange(8)
    shuffled, moved = with_shuffled_options(panels, targets, torch.Generator().manual_seed(0))
    assert torch.equal(shuffled[range(8), 8 + moved], panels[range(8), 8 + targets])
    assert torch.equal(shuffled[:, :8], panels[:, :8])
    assert torch.equal(shuffled.sort(1).values, panels.sort(1).values)
    assert not torch.equal(moved, targets)


@pytest.mark.parametrize(("kind", "shape"), [("raven", (8, 9)), ("pgm", (4, 12))])
@pytest.mark.parametrize("solver", ["resnet", "sran", "mxgnet"])
def test_the_rule_loss_asks_which_bits_occur_in_any_row(solver, kind, shape):
    model = tiny(solver, {"model.rule_weight": 10, "model.rule_labels": kind})
    last = model.rule_head if solver == "sran" else model.head[-1]
    torch.nn.init.zeros_(last.weight)
    torch.nn.init.ones_(last.bias)
    rules = torch.zeros(shape)
    rules[0, 0] = rules[1, 0] = rules[3, -1] = 1
    terms = losses(model, problems(), rules)
    present, absent = F.softplus(torch.tensor([-1.0, 1.0])).tolist()
    expected = (2 * present + (shape[1] - 2) * absent) / shape[1]
    assert (terms["total"] - terms["answer"]).item() == pytest.approx(10 * expected)


def test_the_structure_loss_asks_which_nodes_the_layout_has():
    model = tiny("resnet", {"model.structure_weight": 2})
    torch.nn.init.zeros_(model.head[-1].weight)
    torch.nn.init.ones_(model.head[-1].bias)
    terms = losses(model, problems())
    present, absent = F.softplus(torch.tensor([-1.0, 1.0])).tolist()
    expected = (3 * present + 18 * absent) / 21
    assert (terms["total"] - terms["answer"]).item() == pytest.approx(2 * expected)


def test_decorrelation_counts_covariances_and_no_variance():
    # The features' variances are 2 and 8, and their covariance is 4.
    assert decorrelation_loss(torch.tensor([[0.0, 1.0], [2.0, 5.0]])) == (4**2 + 4**2) / 2


@pytest.mark.parametrize("solver", SOLVERS)
def test_only_mxgnets_published_protocol_needs_rule_labels(solver):
    for profile in PROFILES:
        needed = single_run_setup(solver, profile, {}).settings({})[0].labels_needed()
        assert needed == ({"rules"} if (solver, profile) == ("mxgnet", "paper") else set())


@pytest.mark.parametrize(
    ("solver", "least"), [("resnet", 33), ("savir-t", 33), ("len", 47), ("mxgnet", 17)]
)
def test_panels_that_are_too_small_are_refused(solver, least):
    with pytest.raises(InputError, match=f"data.size must be at least {least}, got {least - 1}"):
        single_run_setup(solver, "gpu", assignment_layer([f"data.size={least - 1}"]))


def test_rule_labels_of_the_wrong_kind_are_refused():
    setup = single_run_setup("mxgnet", "paper", assignment_layer(["model.rule_labels=pgm"]))
    with pytest.raises(InputError, match=r"model\.rule_labels must be raven"):
        setup.check_layouts(["center_single"])


@pytest.mark.parametrize(
    "study", ["table1", "table2", "table3", "table4", "alans-layouts", "alans-generalization"]
)
def test_a_bundled_study_has_an_arm_for_every_published_row(study):
    loaded = load_study(str(REPOSITORY / f"search_spaces/{study}.yaml"), "paper", {})
    arms = {name.replace(" stand-in", "") for name in loaded.arms}
    assert {quote.model for quote in FORMS[loaded.ablate.table].quotes} <= arms
    for name, cell in loaded.arms.items():
        assert ("stand-in" in name) == (cell.setup.solver.name == "triple-cfn-like")


def reported(folder, form, solvers):
    """Return the tables, by name, of a made-up study on I-RAVEN with an arm for each solver."""
    arms, data = [arm(each, each) for each in solvers], [benchmark("d", "I-RAVEN", RAVEN_LAYOUTS)]
    study = MadeUp(folder, n_problems=20).ablation("s", arms, data, n_seeds=1, table=form)
    return {section.name: section.content for section in Contents(study).sections}


def test_a_report_sets_each_solver_beside_its_own_published_score(tmp_path):
    rows = reported(tmp_path, "alans-layouts", SOLVERS)["distance"].rows
    printed = {
        each.model: each.value
        for form in ("johnny-1", "alans-layouts")
        for each in FORMS[form].quotes
        if (each.dataset, each.column) == ("I-RAVEN", "Average")
    }
    models = ("ResNet", "ResNet+DRT", "HriNet", "SAViR-T", "LEN", "MXGNet")  # and no stand-in
    expected = {solver: printed[model] for solver, model in zip(SOLVERS, models, strict=False)}
    assert {row[0]: row[3] for row in rows} == expected


@pytest.mark.parametrize("solver", ["triple-cfn-like", "rs-tran"])
def test_a_published_table_says_which_arm_is_a_stand_in(solver, tmp_path):
    notes = reported(tmp_path, "johnny-2", [solver])["paper"].notes
    note = f"{solver}: our own guess at Triple-CFN, and not its authors' model."
    assert (note in notes) == (solver == "triple-cfn-like")
