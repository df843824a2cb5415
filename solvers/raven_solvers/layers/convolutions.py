"""Define convolutions that batch norm follows, and which so need no bias."""

from torch import nn


def normed_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Return a padded convolution and its batch norm."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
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
