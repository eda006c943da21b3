"""Scores per document, and the mean of a system's seeds."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from statistics import fmean

from rstformer.evaluation.metrics.base import Scores
from rstformer.evaluation.scoring import mean_of
from rstformer.evaluation.systems import System


@dataclass
class Scored:
    system: System
    scores: list[Scores]
    seeds: dict[str, "Scored"] = field(default_factory=dict)
    """The runs that `scores` is the mean of, by their folders' names."""

    @property
    def variant(self) -> str | None:
        return self.system.settings.get("discourse")

    def column(self, key: str) -> list[float]:
        return [each[key] for each in self.scores]

    def gains_by_seed(self, control: "Scored", key: str) -> list[float]:
        """Nothing unless the two share several seeds."""
        shared = [(run, control.seeds[seed]) for seed, run in self.seeds.items() if seed in control.seeds]
        return [fmean(run.column(key)) - fmean(other.column(key)) for run, other in shared if len(shared) > 1]


def with_losses(runs: list[Scored]) -> list[Scored]:
    """Add the runs' losses to their scores, unless they were taken over different lengths of the references."""
    known = [run for run in runs if run.system.losses.keys() == run.system.items.keys()]
    if len({run.system.settings.get("max_target_tokens") for run in known}) == 1:
        for run in known:
            losses = [run.system.losses[name] for name in run.system.items]
            run.scores = [each | {"loss": loss} for each, loss in zip(run.scores, losses, strict=True)]
    return runs


def pooled(runs: list[Scored]) -> list[Scored]:
    """One entry per system. A system's seeds stand side by side."""
    systems = []
    for name, group in groupby(runs, lambda run: run.system.seed_of):
        if name is None:
            systems += list(group)
            continue
        seeds = {run.system.name.removeprefix(name): run for run in group}
        scores = [_mean(each) for each in zip(*(run.scores for run in seeds.values()), strict=True)]
        systems.append(Scored(replace(next(iter(seeds.values())).system, name=name), scores, seeds))
    return systems


def _mean(seeds: tuple[Scores, ...]) -> Scores:
    """Lists, such as the places of aligned sentences, are joined."""
    return {
        key: [item for each in seeds for item in each[key]] if isinstance(value, list) else mean_of(seeds, key)
        for key, value in seeds[0].items()
        if all(key in each for each in seeds)
    }
