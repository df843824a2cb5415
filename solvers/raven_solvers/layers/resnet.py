"""Implement ResNet, from He, Zhang, Ren and Sun, "Deep Residual Learning for Image Recognition"."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.convolutions import conv_unit, normed_conv
from raven_solvers.layers.resnet_settings import BackboneSettings


class BasicBlock(nn.Module):
    """Adds two convolutions to a shortcut, which is learned only if the shape changes."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_unit(inputs, outputs, kernel, stride), normed_conv(outputs, outputs, kernel)
        )
        keeps_shape = inputs == outputs and stride == 1
        self.skip = nn.Identity() if keeps_shape else normed_conv(inputs, outputs, 1, stride)

    def forward(
        self, maps: Float[Tensor, "image inputs y x"]
    ) -> Float[Tensor, "image outputs new_y new_x"]:
        return (self.body(maps) + self.skip(maps)).relu()


class Backbone(nn.Module):
    """Applies a ResNet up to its last feature map. The settings' defaults make it ResNet-18."""

    def __init__(self, settings: BackboneSettings, inputs: int) -> None:
        super().__init__()
        width = settings.channels
        self.body = nn.Sequential(
            nn.Upsample(settings.resize, mode="bilinear") if settings.resize else nn.Identity(),
            conv_unit(inputs, width, settings.kernel, stride=2),
            nn.MaxPool2d(3, stride=2, padding=1),
        )
        for stage in range(settings.stages):
            for block in range(settings.blocks):
                stride = 2 if stage and not block else 1
                self.body.append(BasicBlock(width, stride * width, 3, stride))
                width *= stride
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def forward(
        self, images: Float[Tensor, "*batch inputs size size"]
    ) -> Float[Tensor, "*batch place width"]:
        # With the channel last in memory, the layers are quicker and the places need no copy.
        flat = images.flatten(0, -4).contiguous(memory_format=torch.channels_last)
        return self.body(flat).flatten(2).mT.unflatten(0, images.shape[:-3])
