"""Define the settings of baselines that can also learn which rules and attributes occur."""

from typing import Literal

from pydantic import Field

from raven_data.families.family import PGM, RAVEN, family_of
from raven_data.families.layouts import Layout
from raven_data.records import Label
from raven_solvers.settings import ModelSettings

PGM_RULE_LABELS = ("model.rule_labels", "raven", "pgm")  # for a family's `pgm_defaults`


class RuleBitSettings(ModelSettings):
    """Holds the weight of the loss on the datasets' `meta_target`, and the kind of its bits."""

    rule_weight: float = Field(0.0, ge=0)
    """Weight of the loss on the rule labels; at 0, none are needed."""
    rule_labels: Literal["raven", "pgm"] = "raven"
    """The data's kind of rule labels: raven has 9 bits, and pgm has 12."""

    @property
    def n_rule_bits(self) -> int:
        return len((PGM if self.rule_labels == "pgm" else RAVEN).rule_columns)

    def labels_needed(self) -> set[Label]:
        return {"rules"} if self.rule_weight else set()

    def check_layout(self, layout: Layout) -> None:
        kind = family_of(layout).rule_labels
        if self.rule_weight and self.rule_labels != kind:
            raise ValueError(f"model.rule_labels must be {kind} for {layout.name}")
