"""Describe each panel by a vector of features."""

from itertools import pairwise

from torch import Tensor, nn


class Encoder(nn.Module):
    def __init__(self, channels: tuple[int, ...], features: int, size: int) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for inputs, outputs in pairwise((1, *channels)):
            convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
            self.body.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU()])
            size = (size + 1) // 2
        linear = nn.Linear(channels[-1] * size * size, features, bias=False)
        self.body.extend([nn.Flatten(), linear, nn.BatchNorm1d(features)])

    def forward(self, panels: Tensor) -> Tensor:
        images = panels.flatten(0, 1).unsqueeze(1)
        return self.body(images).unflatten(0, panels.shape[:2])  # batch, 16, features
