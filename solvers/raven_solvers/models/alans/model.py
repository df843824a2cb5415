"""Assemble ALANS from its perception and its reasoner."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.families.layouts import Layout
from raven_data.problem import N_OPTIONS, DataError
from raven_solvers.model import (
    AnswerLoss,
    Explanation,
    Meaningful,
    ObjectLevels,
    Panels,
    RuleParameters,
    Rules,
    Scalar,
    Scores,
    Targets,
)
from raven_solvers.models.alans.attributes import N_CLASSES, LogChances, Objects
from raven_solvers.models.alans.cases import Group, groups_of
from raven_solvers.models.alans.curriculum import MATRICES, learning_at
from raven_solvers.models.alans.explaining import explanation_of, share_alike
from raven_solvers.models.alans.labels import object_levels
from raven_solvers.models.alans.losses import object_loss, rule_loss
from raven_solvers.models.alans.measures import accuracies, perception_tallies, reasoning_tallies
from raven_solvers.models.alans.perception import ObjectNetwork
from raven_solvers.models.alans.reasoner import Finding, Reasoner
from raven_solvers.models.alans.settings import AlansSettings


class Alans(nn.Module):
    """Perceives the objects, induces each attribute's operator, and scores the options by it."""

    def __init__(self, settings: AlansSettings, size: int) -> None:
        super().__init__()
        self.settings = settings
        self.network = ObjectNetwork(settings) if settings.perception == "pixels" else None
        self.reasoner = Reasoner(settings)

    def forward(
        self, panels: Panels, layouts: Sequence[Layout], objects: ObjectLevels | None = None
    ) -> Scores:
        """Score the options. Only ALANS-V reads `objects`."""
        groups = self._groups(layouts, objects=None if self.network else objects)
        findings = [self.reasoner(Objects.of(each)) for each in self._perceive(panels, groups)]
        return self._scores(panels, groups, findings)

    def losses(
        self,
        panels: Panels,
        targets: Targets,
        *,
        layouts: Sequence[Layout],
        rules: Rules | None,
        meaningful: Meaningful | None,
        objects: ObjectLevels | None,
        answer_loss: AnswerLoss,
        progress: float,
    ) -> dict[str, Scalar]:
        settings = self.settings
        learning = learning_at(settings.curriculum if self.network else "none", progress)
        groups = self._groups(layouts, rules=rules, meaningful=meaningful, objects=objects)
        perceived = self._perceive(panels, groups, learning)
        terms = {}
        if self.network and settings.object_weight:
            terms["objects"] = object_loss(groups, perceived)
            if MATRICES not in learning:
                # The rules alone may settle on a reversed scale, and then fight the labels.
                perceived = [
                    {name: each.detach() for name, each in own.items()} for own in perceived
                ]
        findings = [self.reasoner(Objects.of(each), MATRICES in learning) for each in perceived]
        terms["answer"] = answer_loss(self._scores(panels, groups, findings), targets)
        if settings.rule_weight:
            terms["rules"] = rule_loss(groups, findings)
        weights = {"answer": 1.0, "rules": settings.rule_weight, "objects": settings.object_weight}
        total = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        return {"total": total, **terms}

    def forward_with_metrics(
        self,
        panels: Panels,
        *,
        layouts: Sequence[Layout],
        rules: Rules,
        meaningful: Meaningful,
        objects: ObjectLevels | None,
        rule_parameters: RuleParameters | None,
    ) -> tuple[Scores, dict[str, Tensor]]:
        groups = self._groups(
            layouts,
            rules=rules,
            meaningful=meaningful,
            objects=objects,
            rule_parameters=rule_parameters,
        )
        perceived = self._perceive(panels, groups)
        findings = []
        tallies: dict[str, Tensor] = {}
        for group, seen in zip(groups, map(Objects.of, perceived), strict=True):
            findings.append(self.reasoner(seen))
            own = perception_tallies(seen, group) if self.network else {}
            own |= reasoning_tallies(findings[-1], group)
            tallies |= {name: tallies.get(name, 0) + tally for name, tally in own.items()}
        return self._scores(panels, groups, findings), tallies

    def reduce_metrics(self, tallies: dict[str, Tensor]) -> dict[str, float]:
        return accuracies(tallies, match_values=not self.settings.object_weight)

    def explain_answer(
        self, panels: Panels, layouts: Sequence[Layout], objects: ObjectLevels | None
    ) -> Explanation:
        by_component, groups = {}, self._groups(layouts, objects=objects)
        for group, log_chances in zip(groups, self._perceive(panels, groups), strict=True):
            seen = Objects.of(log_chances)
            findings = self.reasoner(seen)
            for name, trait in seen.traits.items():  # mean pooling trusts every trait
                findings[name] = findings[name]._replace(trust=share_alike(seen.presence, trait))
            for row, case in enumerate(group.cases):
                by_component[case.component] = {
                    name: Finding(*(each[row] for each in finding))
                    for name, finding in findings.items()
                }
        return explanation_of(by_component, layouts[0], self.network, panels.shape[-1])

    def _groups(self, layouts: Sequence[Layout], **labels: Tensor | None) -> list[Group]:
        for layout in set(layouts):
            self.settings.check_layout(layout)  # a run may be scored on data that it never met
        return groups_of(layouts, **labels)

    def _perceive(
        self, panels: Panels, groups: list[Group], learning: Collection[str] = ()
    ) -> list[LogChances]:
        if self.network:
            perceived: list[LogChances] = self.network(panels, groups, learning)
            return perceived
        return [_perceived_from_labels(group, panels.device) for group in groups]

    def _scores(
        self, panels: Panels, groups: Sequence[Group], findings: Sequence[dict[str, Finding]]
    ) -> Scores:
        scores = panels.new_zeros(len(panels), N_OPTIONS)
        for group, own in zip(groups, findings, strict=True):
            by_case = torch.stack([finding.scores() for finding in own.values()]).sum(0)
            problems = torch.tensor(group.problems, device=scores.device)
            scores = scores.index_add(0, problems, by_case.to(scores.dtype))
        return self.settings.score_scale * scores


def _perceived_from_labels(group: Group, device: torch.device) -> LogChances:
    """Return the object labels as certainties, which is ALANS-V's perception."""
    levels = object_levels(group)
    present = levels[..., 0] >= 0
    if not present.any(2).all():
        raise DataError(
            "ALANS-V reads a problem's objects from the .xml file beside it, which is missing; "
            "restore it, or use a solver that reads pixels"
        )
    values = (present.long(), *levels.clamp(min=0).unbind(-1))
    return {
        name: F.one_hot(each, count).to(device).log()
        for (name, count), each in zip(N_CLASSES.items(), values, strict=True)
    }
