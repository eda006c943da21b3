"""A system's predictions, read from a run folder or a file, and several systems lined up on the same documents."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rstformer.errors import InputError
from rstformer.evaluation.metrics.base import Item
from rstformer.files import read_json
from rstformer.tables import read_rows
from rstformer.text import BETWEEN_SOURCES

PREDICTIONS, SCORES = "predictions.jsonl", "scores.json"
SEED_PREFIX = "seed-"


@dataclass
class System:
    name: str
    items: dict[str, Item]
    """By document id."""
    settings: dict[str, Any] = field(default_factory=dict)
    """How a run decoded; empty for any other system."""
    run_dir: Path | None = None
    losses: dict[str, float] = field(default_factory=dict)
    """A run's loss per token of each document's first reference."""
    seed_of: str | None = None
    """The system that this run is one seed of."""


def read_system(path: Path, split: str = "test") -> System:
    """`path` is a run folder, or a file with `prediction`, `reference` (which may be a list), `id` and `source`."""
    if not path.is_dir():
        return System(path.parent.name if path.name == PREDICTIONS else path.stem, _items(path)[0])
    if not (path / split / SCORES).is_file():
        command = "test" if split == "test" else "validate"
        raise InputError(
            f"{path}: it has no {split} predictions; make them with `rstformer {command} --run_dir {path}`"
        )
    scores, (items, losses) = read_json(path / split / SCORES), _items(path / split / PREDICTIONS)
    facts = {name: scores[name] for name in ("truncated_share", "unparsed_share")}
    return System(path.resolve().name, items, scores["settings"] | facts, path, losses)


def _read_seeds(path: Path, split: str) -> list[System]:
    """One system, or each run of a folder of runs named seed-N."""
    runs = [read_system(run, split) for run in sorted(path.glob(f"{SEED_PREFIX}*/"))]
    for run in runs:
        run.seed_of = path.resolve().name
        if differing := [k for k, v in runs[0].settings.items() if k != "weights" and run.settings.get(k) != v]:
            raise InputError(f"{run.run_dir} and {runs[0].run_dir} differ in {differing[0]}, not only in their seed")
    return runs or [read_system(path, split)]


def _items(path: Path) -> tuple[dict[str, Item], dict[str, float]]:
    """By id: the documents, and their losses where the file has them."""
    items, losses, places = {}, {}, dict[str, str]()
    rows = read_rows(path, "prediction")
    for number, row in enumerate(rows, 1):
        name = row.id
        if number == 1:
            has_ids = name is not None
        if has_ids != (name is not None):
            raise InputError(f"{row.place}: some rows have an id and some have none")
        name = name or str(number)
        if places.setdefault(name, row.place) != row.place:
            raise InputError(f"{row.place}: the id {name!r} is also at {places[name]}")
        if not row.texts("reference"):
            raise InputError(f"{row.place}: the reference of {name!r} is empty")
        parts = row.texts("source") if "source" in row else []
        items[name] = Item(
            " ".join(row.texts("prediction")), row.texts("reference"), BETWEEN_SOURCES.join(parts), parts
        )
        if "loss" in row and isinstance(row["loss"], float):
            losses[name] = row["loss"]
    if not items:
        raise InputError(f"{path}: it has no rows")
    return items, losses


def line_up(paths: Sequence[Path], split: str) -> list[System]:
    """The systems, with distinct names and their documents in one order. A source need be in only one of them."""
    _refuse([str(path) for path in paths if list(paths).count(path) > 1], "given more than once")
    found = [(path, _read_seeds(path, split)) for path in paths]
    systems = [system for _, runs in found for system in runs]
    first, names = systems[0].items, [runs[0].seed_of or runs[0].name for _, runs in found]
    for path, system in ((path, system) for path, runs in found for system in runs):
        ids = system.items.keys()
        _refuse(first.keys() - ids, f"{path} lacks ids that {paths[0]} has")
        _refuse(ids - first.keys(), f"{path} has ids that {paths[0]} lacks")
        differing = [
            name for name in ids if _spaceless(system.items[name].references) != _spaceless(first[name].references)
        ]
        _refuse(differing, f"{path} and {paths[0]} have different references under the ids")
        name = system.seed_of or system.name
        name = str(path) if names.count(name) > 1 else name
        system.name, system.seed_of = (f"{name}/{system.name}", name) if system.seed_of else (name, None)
    shared = {}
    for name, item in first.items():
        sourced = [system.items[name] for system in systems if system.items[name].source]
        if len(texts := {other.source for other in sourced}) > 1 and len({_spaceless([text]) for text in texts}) > 1:
            _refuse([name], "the systems have different sources under the id")
        shared[name] = (sourced or [item])[0]._replace(references=item.references)
    for system in systems:
        system.items = {name: item._replace(prediction=system.items[name].prediction) for name, item in shared.items()}
    return systems


def derived(name: str, like: System, predict: Callable[[Item], str]) -> System:
    """A system that makes its predictions from another's documents."""
    items = tqdm(like.items.items(), name, unit="document", delay=3)
    return System(name, {key: item._replace(prediction=predict(item)) for key, item in items})


def comparison(text: str, names: Sequence[str]) -> tuple[str, str]:
    """SYSTEM:CONTROL as two of the names."""
    for pair in permutations(names, 2):
        if ":".join(pair) == text:
            return pair
    raise InputError(f"the comparison {text!r} is not SYSTEM:CONTROL for two of {', '.join(names)}")


def _spaceless(texts: Iterable[str]) -> str:
    return json.dumps(sorted("".join(text.split()) for text in texts))


def _refuse(ids: Iterable[str], problem: str) -> None:
    if named := sorted(set(ids)):
        more = f" and {len(named) - 10} more" if len(named) > 10 else ""
        raise InputError(f"{problem}: {', '.join(named[:10])}{more}")
