"""The mixers' equations, one token, head and sum at a time, on a mixer's own weights.

A sequence is a list of vectors. Equation numbers are those of Johnny's paper.
"""

import torch
from torch.nn import functional as F


def encoder_layer(layer, tokens, seen=None):
    """Each token attends to those at the places `seen`; by default, all."""
    norm, attention = layer.mix
    seen = range(len(tokens)) if seen is None else seen
    queries, keys, values = (
        [(weight @ norm(token)).chunk(attention.n_heads) for token in tokens]
        for weight in attention.project.weight.chunk(3)
    )
    outputs = []
    for token, query in zip(tokens, queries, strict=True):
        heads = []
        for k, q in enumerate(query):
            shares = torch.stack([q @ keys[j][k] / len(q) ** 0.5 for j in seen]).softmax(0)
            heads.append(sum(share * values[j][k] for share, j in zip(shares, seen, strict=True)))
        outputs.append(token + attention.merge(torch.cat(heads)))
    return feed_forward(layer, outputs)


def feed_forward(layer, tokens):
    return [token + layer.feed_forward(token) for token in tokens]


def squash(v):
    return v.norm() ** 2 / (1 + v.norm() ** 2) * v / v.norm()  # eq. 9


def with_poses(layer, sources, tokens):
    """Eq. 11-13, and with one source eq. 30-32."""
    n_heads = layer.encode.mix[1].n_heads
    H = [source.chunk(n_heads) for source in sources]
    W = layer.poses.weight.T.reshape(len(sources), n_heads, len(H[0][0]), len(tokens), -1)
    return [
        token
        + squash(sum(H[j][k] @ W[j, k, :, out] for j in range(len(H)) for k in range(n_heads)))
        for out, token in enumerate(tokens)
    ]


def attention(mixer, tokens):
    tokens = list(torch.stack(tokens) + mixer.positions)
    for layer in mixer.layers:
        tokens = encoder_layer(layer, tokens)
    return tokens


def spin(mixer, tokens):
    tokens = list(torch.stack(tokens) + mixer.positions)
    *layers, last = mixer.layers
    for layer in layers:
        z = encoder_layer(layer.encode, tokens)  # eq. 10
        tokens = feed_forward(layer, with_poses(layer, z, z))
    return encoder_layer(last, tokens)


def straw(mixer, tokens):
    tokens = [mixer.layers.extra, *(torch.stack(tokens) + mixer.positions)]  # eq. 28
    for layer in mixer.layers.straw:
        z0, *z = encoder_layer(layer.encode, tokens, seen=range(1, len(tokens)))  # eq. 29
        tokens = feed_forward(layer, [z0, *with_poses(layer, [z0], z)])
    return encoder_layer(mixer.layers.last, tokens[1:])


def aggexc(mixer, tokens):
    for layer in mixer.layers.layers:
        located = [
            torch.cat([layer.norm(token), location])
            for token, location in zip(tokens, mixer.layers.locations, strict=True)
        ]
        mean = sum(map(layer.aggregator, located)) / len(located)
        first = torch.cat([layer.from_mean.weight, layer.from_token.weight], dim=1)
        hidden = [first @ torch.cat([mean, each]) + layer.from_token.bias for each in located]
        tokens = feed_forward(
            layer, [x + layer.update(F.gelu(h)) for x, h in zip(tokens, hidden, strict=True)]
        )
    return tokens
