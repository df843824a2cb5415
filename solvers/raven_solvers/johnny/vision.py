"""The representation extractor, a ViT without a class token, and its mirror image."""

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.johnny.settings import JohnnySettings
from raven_solvers.layers import Tokens, Transformer

Images = Float[Tensor, "batch panel size size"]
PanelTokens = Float[Tensor, "batch panel position dim"]


def _transformer(settings: JohnnySettings, size: int) -> Transformer:
    return Transformer(
        n_tokens=(size // settings.patch) ** 2,
        width=settings.width,
        depth=settings.encoder_depth,
        n_heads=settings.heads,
    )


class Encoder(nn.Module):
    def __init__(self, settings: JohnnySettings, size: int) -> None:
        super().__init__()
        self.patch = settings.patch
        self.embed = nn.Linear(settings.patch**2, settings.width)
        self.transformer = _transformer(settings, size)

    def forward(self, images: Images) -> PanelTokens:
        patches = rearrange(
            images,
            "batch panel (row y) (column x) -> (batch panel) (row column) (y x)",
            y=self.patch,
            x=self.patch,
        )
        return self.transformer(self.embed(patches)).unflatten(0, images.shape[:2])


class Decoder(nn.Module):
    def __init__(self, settings: JohnnySettings, size: int) -> None:
        super().__init__()
        self.axes = {"y": settings.patch, "row": size // settings.patch}
        self.transformer = _transformer(settings, size)
        self.paint = nn.Linear(settings.width, settings.patch**2)

    def forward(self, tokens: Tokens) -> Float[Tensor, "batch size size"]:
        patches = self.paint(self.transformer(tokens))
        return rearrange(
            patches, "panel (row column) (y x) -> panel (row y) (column x)", **self.axes
        )
