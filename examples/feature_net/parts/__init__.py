"""The layers of the example's model."""

from parts.encoder import Encoder
from parts.reasoner import Reasoner
from parts.rule_head import RuleHead

__all__ = ["Encoder", "Reasoner", "RuleHead"]
