"""Link the nodes of a line's first two panels to those of its third, by multiplex edges."""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers.models.baselines.layers import normed_mlp

_N_LAYERS = 4  # of the multiplex graph: each is a separate network on a part of the edge


class MultiplexGraph(nn.Module):
    """Sums up, for each node of a line's third panel, the edges that arrive at it."""

    place_tags: Tensor

    def __init__(self, channels: int, n_nodes: int) -> None:
        super().__init__()
        self.register_buffer("place_tags", torch.eye(n_nodes), persistent=False)
        hidden, pooled = 2 * channels, 3 * channels
        self.n_outputs = 3 * channels // 4
        self.link = nn.Linear(2 * (channels + n_nodes), hidden, bias=False)
        self.norm = nn.BatchNorm1d(hidden)
        self.layers = nn.ModuleList(
            normed_mlp(hidden // _N_LAYERS, channels // _N_LAYERS) for _ in range(_N_LAYERS)
        )
        self.gate = nn.Linear(pooled, pooled)
        self.join = normed_mlp(2 * pooled, self.n_outputs)

    def forward(
        self, nodes: Float[Tensor, "line 3 node channel"]
    ) -> Float[Tensor, "line node output"]:
        nodes = torch.cat([nodes, self.place_tags.expand(*nodes.shape[:2], -1, -1)], 3)
        # The first layer is linear, so it maps each node once and not once for each of its edges.
        of_start, of_end = self.link.weight.chunk(2, 1)
        starts, ends = F.linear(nodes[:, :2], of_start), F.linear(nodes[:, 2:], of_end)
        links = starts[:, :, :, None] + ends[:, :, None]  # line panel start end dim
        parts = self.norm(links.flatten(0, 3)).relu().chunk(_N_LAYERS, 1)
        edges = torch.cat([layer(x) for layer, x in zip(self.layers, parts, strict=True)], 1)
        edges = edges.unflatten(0, links.shape[:4])

        pooled = torch.cat([edges.sum(2), edges.mean(2), edges.amax(2)], 3)
        gated = pooled * self.gate(pooled).sigmoid()
        joined = self.join(rearrange(gated, "line panel end dim -> (line end) (panel dim)"))
        return joined.unflatten(0, (len(nodes), -1))
