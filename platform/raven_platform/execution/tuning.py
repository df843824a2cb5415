"""Work through a campaign with Ray Tune.

Tune's own snapshots lag behind the trials and cannot take a larger budget, so they are never
restored: each launch gets a new Tuner, and the campaign does the remembering.
"""

import logging
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from raven_platform.execution.local_ray import DRIVER_RESOURCE
from raven_platform.execution.placement import Placement
from raven_platform.execution.trainables import in_actor, under_ray_train
from raven_platform.search.campaign import Campaign
from raven_platform.search.ledger import Trial


class _Link:
    """What Tune's three hooks share. Tune pickles them for its snapshots; this stays behind."""

    def __init__(self, campaign: Campaign, config: dict[str, Any], parallel: int) -> None:
        self.campaign, self.config, self.parallel = campaign, config, parallel
        self.live: dict[str, Trial] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> Any:
        link = self._link
        if len(link.live) >= link.parallel:
            return None
        trial = link.campaign.take()
        if trial is None:
            return Searcher.FINISHED
        link.live[trial_id] = trial
        return {**link.config, "job": link.campaign.job(trial)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Left to `_Endings`, which is also told the cause of an error."""


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        goes_on = self._link.campaign.follow(self._link.live[trial.trial_id])
        return self.CONTINUE if goes_on else self.STOP


class _Endings(tune.Callback):
    def __init__(self, link: _Link) -> None:
        self._link = link

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._link.campaign.end(self._link.live.pop(trial.trial_id), crash=None)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        error = trial.get_error()
        crash = f"the trial's process failed ({type(error).__name__})\n\n{error}"
        self._link.campaign.end(self._link.live.pop(trial.trial_id), crash)


def run_campaign(campaign: Campaign, placement: Placement, scratch: Path) -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are shown from Parquet
    link = _Link(campaign, {"placement": placement, "scratch": str(scratch)}, placement.parallel)
    if placement.executor == "actor":
        trainable = tune.with_resources(in_actor, tune.PlacementGroupFactory([placement.resources]))
    else:
        sliver = tune.PlacementGroupFactory([{DRIVER_RESOURCE: 0.01}])
        trainable = tune.with_resources(under_ray_train, sliver)
    tune.Tuner(
        trainable,
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(link),
            scheduler=_Scheduler(link),
            num_samples=-1,
            max_concurrent_trials=placement.parallel,
            reuse_actors=placement.executor == "actor",
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=type(campaign).__name__.lower(),
            storage_path=str(scratch),
            callbacks=[_Endings(link)],
            verbose=0,
        ),
    ).fit()
