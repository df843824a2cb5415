"""Define convolutions that batch norm follows, and which so need no bias."""

from torch import Tensor, nn
from torch.nn import functional as F


class _Conv(nn.Conv2d):
    """Takes no stride on a map of one place, where an odd kernel gives the same result without.

    With one, torch's bf16 kernel for CPUs can return an infinite gradient for the weights.
    """

    def forward(self, maps: Tensor) -> Tensor:
        stride = 1 if maps.shape[-2:] == (1, 1) else self.stride
        return F.conv2d(maps, self.weight, None, stride, self.padding)


def normed_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Return a padded convolution and its batch norm."""
    return nn.Sequential(
        _Conv(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
    )


def conv_unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Return a padded convolution, its batch norm and a ReLU."""
    return normed_conv(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


def unpadded_unit(inputs: int, outputs: int, kernel: tuple[int, int]) -> nn.Sequential:
    """Return an unpadded convolution, its batch norm and a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
