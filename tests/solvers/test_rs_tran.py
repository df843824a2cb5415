import pytest
import torch
from torch.testing import assert_close

import literal_johnny
import literal_mixers
from raven_platform.study.load import single_run_setup
from raven_solvers.models.rs_tran.model import RSTran
from raven_solvers.models.rs_tran.settings import RSTranSettings

FOR_PGM = {"width": 256, "heads": 8, "encoder_depth": 6, "reasoner_depth": 6, "columns": True}


@pytest.mark.parametrize(("changes", "count"), [({}, 958_914), (FOR_PGM, 6_080_642)])
def test_at_paper_size_it_has_as_many_parameters_as_its_authors_model(changes, count):
    setup = single_run_setup("rs-tran", "paper", {})
    model = RSTran(setup.settings({})[0].model_copy(update=changes), setup.data.size)
    assert sum(each.numel() for each in model.parameters()) == count


def literal_score(model, panels, columns):
    """For nine panels, one viewpoint and one line at a time."""
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8)]
    if columns:
        lines += [(0, 3, 6), (1, 4, 7), (2, 5, 8)]
    encoder = model.encoder
    patches = [literal_johnny.patches(panel, encoder.patch) for panel in panels]
    z = [
        literal_mixers.attention(encoder.transformer, list(map(encoder.embed, each)))
        for each in patches
    ]
    scores = []
    for view in zip(*z, strict=True):
        fused = [
            model.fuse_line(torch.cat([view[cell] for cell in line])[None])[0] for line in lines
        ]
        scores += [
            model.head(each[None]) for each in literal_mixers.attention(model.compare, fused)
        ]
    return torch.cat(scores).mean()


@pytest.mark.parametrize("columns", [False, True])
@torch.no_grad()
def test_scores_equal_those_of_each_completed_matrix_alone(columns):
    torch.manual_seed(0)
    shape = {"patch": 4, "width": 8, "heads": 2, "encoder_depth": 1, "reasoner_depth": 1}
    model = RSTran(RSTranSettings(**shape, columns=columns), 8).double().eval()
    problems = torch.randn(2, 16, 8, 8, dtype=torch.double)
    expected = [
        literal_score(model, [*panels[:8], option], columns)
        for panels in problems
        for option in panels[8:]
    ]
    assert_close(model(problems).flatten(), torch.stack(expected))
