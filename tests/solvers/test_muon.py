import torch

from raven_solvers.training.muon import Muon, _orthogonalised, orthogonalised_together


def test_it_agrees_with_torchs_muon_to_the_precision_of_bfloat16():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(8, 24), (8, 24), (24, 8), (1, 8)]]
    ours, theirs = ([torch.nn.Parameter(each.clone()) for each in start] for _ in range(2))
    optimizers = [
        Muon([(each, 0.1) for each in ours], weight_decay=0.1),
        torch.optim.Muon(theirs, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(5):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = 0.1
            optimizer.step()
    for one, other, first in zip(ours, theirs, start, strict=True):
        assert (one - other).norm() < 0.04 * (other - first).norm()


def test_the_padding_that_a_gpu_uses_changes_no_update():
    torch.manual_seed(0)
    shapes = [(8, 24), (24, 8), (1, 8), (8, 1), (16, 16), (130, 140), (3, 1100)]
    matrices = {each: each for each in map(torch.randn, shapes)}
    updates = orthogonalised_together(matrices)
    for each in matrices:
        alone = _orthogonalised(each[None])[0]
        torch.testing.assert_close(updates[each], alone, atol=1e-4, rtol=0)
