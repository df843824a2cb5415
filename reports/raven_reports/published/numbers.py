"""Read the numbers that the papers print from published.csv, which names the source of each."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

JOHNNY = (
    "Song and Yuan, “Johnny: Structuring Representation Space to Enhance Machine Abstract "
    "Reasoning Ability”"
)
ALANS = (
    "the poster of Zhang et al., “Learning Algebraic Representation for Systematic Generalization "
    "in Abstract Reasoning”"
)
# These tables give averages that none of our forms holds. The first is in Yang et al., "Neural
# Prediction Errors enable Analogical Visual Reasoning in Human Standard Intelligence Tests", and
# the second in their repository, ZjjConan/AVR-PredRNet.
PREDRNET_TABLES = ("Table 1", "README")
# The papers' names for our solvers.
NAMESAKES = {
    "johnny-act1": "Johnny ACT1",
    "johnny-act2": "Johnny ACT2",
    "johnny-act3": "Johnny ACT3",
    "johnny-act4": "Johnny ACT4",
    "johnny-act4-straw": "Johnny ACT4-",
    "johnny-act1-rules": "Johnny ACT1+metadata",
    "rs-tran": "RS-Tran",
    "rs-cnn": "RS-CNN",
    "mrnet": "MRNet",
    "predrnet": "PredRNet",
    "rel-base": "Rel-Base",
    "alans": "ALANS",
    "alans-ind": "ALANS-Ind",
    "alans-v": "ALANS-V",
    "scl": "SCL",
    "copinet": "CoPINet",
    "wren": "WReN",
    "resnet": "ResNet",
    "resnet-drt": "ResNet+DRT",
    "sran": "HriNet",
    "savir-t": "SAViR-T",
    "len": "LEN",
    "mxgnet": "MXGNet",
}
LABELS = {
    "Johnny ACT1+metadata": {"rules"},
    "ALANS": {"rules"},
    "ALANS-Ind": {"rules"},
    "ALANS-V": {"objects", "rules"},
}
# Our headings for PGM's regimes, where Johnny's differ.
_HEADINGS = {
    "Held-out Attribute shape-colour": "Held-out shape-colour",
    "Held-out Attribute line-type": "Held-out line-type",
    "Held-out Triples": "Held-out triples",
    "Held-out Pairs of Triples": "Held-out triple pairs",
    "Held-out Attribute Pairs": "Held-out attribute pairs",
}


@dataclass(frozen=True, kw_only=True)
class Quote:
    """Holds one published number, and says where it is printed."""

    source: str
    table: str
    model: str
    dataset: str
    column: str
    metric: str
    value: str  # in per cent, with the digits that were printed

    @property
    def place(self) -> str:
        return f"{self.source}, {self.table}"


@cache
def quotes() -> list[Quote]:
    lines = (
        (files("raven_reports.published") / "published.csv")
        .read_text(encoding="utf-8")
        .splitlines()
    )
    return [
        Quote(**row | {"column": _HEADINGS.get(row["column"], row["column"])})
        for row in csv.DictReader(lines)
    ]
