"""Johnny's equations, one problem, position and candidate at a time, on a model's own weights."""

import torch


def transformer(module, tokens):
    x = torch.stack(tokens) + module.positions
    for layer in module.layers:
        norm, attention = layer.mix
        roles = [
            role.chunk(attention.n_heads, -1) for role in attention.project(norm(x)).chunk(3, -1)
        ]
        heads = [
            (q @ k.T / k.shape[1] ** 0.5).softmax(-1) @ v for q, k, v in zip(*roles, strict=True)
        ]
        x = x + attention.merge(torch.cat(heads, -1))
        x = x + layer.feed_forward(x)
    return list(x)


def patches(image, side):
    corners = range(0, len(image), side)
    return [image[y : y + side, x : x + side].flatten() for y in corners for x in corners]


def token_score(model, cells):
    """Eq. 6, for the nine tokens of one position."""
    reasoner = model.reasoner
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8)]
    struck_cells = [0, 3, 6]  # with rows alone, any cell of a row gives the same deduction
    if model.settings.columns:
        lines += [(0, 3, 6), (1, 4, 7), (2, 5, 8)]
        struck_cells = range(9)
    patterns = []
    for struck in struck_cells:
        kept = [torch.cat([cells[cell] for cell in line]) for line in lines if struck not in line]
        patterns.append(transformer(reasoner.extract_pattern, list(map(reasoner.fuse_line, kept))))
    compared = [transformer(reasoner.compare, slot) for slot in zip(*patterns, strict=True)]
    return torch.cat([reasoner.head(vector) for slot in compared for vector in slot]).mean()


def encoded(model, panels):
    encoder = model.encoder
    x = [patches(panel, encoder.patch) for panel in panels]
    return [transformer(encoder.transformer, list(map(encoder.embed, panel))) for panel in x]


def vector_scores(model, panels):
    """Eq. 7, by position and vector."""
    by_position = zip(*encoded(model, panels[:8]), strict=True)
    vectors = model.codebook.vectors.detach()
    return torch.stack(
        [torch.stack([token_score(model, [*z, each]) for each in vectors]) for z in by_position]
    )


def rule_loss(model, panels, head, combination):
    """One head's term of eq. 33, for one problem."""
    reasoner, heads = model.reasoner, model.rule_heads
    lines = [(0, 1, 2), (3, 4, 5)] + [(0, 3, 6), (1, 4, 7)] * model.settings.columns
    patterns = []
    for z in zip(*encoded(model, panels[:8]), strict=True):
        fused = [reasoner.fuse_line(torch.cat([z[cell] for cell in line])) for line in lines]
        patterns.append(transformer(reasoner.extract_pattern, fused)[head])
    q, vectors = sum(patterns) / len(patterns), heads.vectors[head]
    odds = (vectors @ q / vectors.norm(dim=1) / q.norm() / heads.log_temperature.exp()).exp()
    return -(odds[combination] / odds.sum()).log()


def losses(model, panels, target):
    """The options' scores, and ℓ0 to ℓ4 as sums, for one problem."""
    settings, decoder = model.settings, model.decoder
    x = [patches(panel, settings.patch) for panel in panels]
    z = encoded(model, panels)
    positions = range(len(z[0]))
    vectors = model.codebook.vectors

    def nearest(token):
        return int(torch.stack([(token - vector).square().sum() for vector in vectors]).argmin())

    def score(j, ninth):
        return token_score(model, [*(z[i][j] for i in range(8)), ninth])

    scores = torch.stack(
        [sum(score(j, z[a][j]) for j in positions) / len(positions) for a in range(8, 16)]
    )
    l0 = -scores.log_softmax(0)[target]
    l1 = l2 = l3 = l4 = 0
    for i in range(16):
        assigned = [vectors[nearest(token)] for token in z[i]]
        through = [assigned[j] + z[i][j] - z[i][j].detach() for j in positions]
        rebuilt = transformer(decoder.transformer, through)
        for j in positions:
            l1 = l1 + (z[i][j] - assigned[j].detach()).square().sum()  # eq. 2
            l2 = l2 + (z[i][j].detach() - assigned[j]).square().sum()  # eq. 3
            l3 = l3 + (x[i][j] - decoder.paint(rebuilt[j])).square().sum()  # eq. 4
    for j, of_vectors in enumerate(vector_scores(model, panels) / settings.temperature):
        l4 = l4 - of_vectors.log_softmax(0)[nearest(z[8 + target][j])]  # eq. 8
    return scores, (l0, l1, l2, l3, l4)
