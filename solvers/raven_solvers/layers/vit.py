"""Implement a ViT without a class token, which sees each panel alone, and a matching decoder."""

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.mixers.mixer import TokenMixer, Tokens
from raven_solvers.layers.mixers.settings import MixerSettings
from raven_solvers.layers.pyramid import Pyramid

Images = Float[Tensor, "batch panel size size"]
PanelTokens = Float[Tensor, "batch panel position dim"]


class Encoder(nn.Module):
    """Turns each panel into one token for each patch position."""

    def __init__(self, settings: MixerSettings, size: int, position_std: float = 0.02) -> None:
        super().__init__()
        self.patch = settings.patch
        self.embed = (
            Pyramid(settings, size)
            if settings.stem == "pyramid"
            else nn.Linear(settings.patch**2, settings.width)
        )
        self.transformer = TokenMixer(
            settings, "encoder", (size // settings.patch) ** 2, position_std=position_std
        )

    def forward(self, images: Images) -> PanelTokens:
        seen = images.flatten(0, 1)
        if not isinstance(self.embed, Pyramid):
            pattern = "panel (row y) (column x) -> panel (row column) (y x)"
            seen = rearrange(seen, pattern, y=self.patch, x=self.patch)
        tokens = self.transformer(self.embed(seen).to(images.dtype))  # also under autocast
        return tokens.unflatten(0, images.shape[:2])


class Decoder(nn.Module):
    """Paints a panel from its tokens, one patch for each."""

    def __init__(self, settings: MixerSettings, size: int) -> None:
        super().__init__()
        self.axes = {"y": settings.patch, "row": size // settings.patch}
        self.transformer = TokenMixer(settings, "encoder", (size // settings.patch) ** 2)
        self.paint = nn.Linear(settings.width, settings.patch**2)

    def forward(self, tokens: Tokens) -> Float[Tensor, "batch size size"]:
        patches = self.paint(self.transformer(tokens))
        return rearrange(
            patches, "panel (row column) (y x) -> panel (row y) (column x)", **self.axes
        )
