"""A study file: stages of systems that train alike but for a few settings, and the comparisons between them."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any, Literal, NamedTuple

import yaml
from jsonargparse import ArgumentError, ArgumentParser

from rstformer.errors import InputError
from rstformer.evaluation.systems import SEED_PREFIX
from rstformer.files import naming, read_text
from rstformer.training.settings import Settings, bundled


@dataclass
class Stage:
    systems: dict[str, dict[str, Any] | None]
    """By name, each one's own settings."""
    settings: dict[str, Any] = field(default_factory=dict)
    """For all systems. Keys are options of `fit`; a list repeats its option."""
    seeds: list[int] = field(default_factory=lambda: [42])
    split: Literal["test", "validation"] = "test"
    compare: list[str] = field(default_factory=list)
    """SYSTEM:CONTROL pairs; by default as `report` chooses."""
    report: dict[str, Any] = field(default_factory=dict)
    """Options of `report`."""


class Run(NamedTuple):
    folder: Path
    arguments: list[str]


class Plan(NamedTuple):
    """A stage, as arguments of the `rstformer` commands."""

    folder: Path
    prepare: list[str]
    runs: list[Run]
    evaluation: str
    """The command that follows `fit`."""
    report: list[str]


class _Loader(yaml.SafeLoader):
    """The library would let a copied system or stage silently replace the one whose name it kept."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key for key, _ in node.value if key.value != "<<"]
        for index, key in enumerate(keys):
            if any(key.value == earlier.value for earlier in keys[:index]):
                raise InputError(f"line {key.start_mark.line + 1}: it gives {key.value!r} a second time")
        return node


def read_study(path: Path, names: list[str], out: Path, overrides: list[str]) -> list[Plan]:
    """The named stages, or all. Every run's settings are checked now, not hours later when its turn comes."""
    text = read_text(Path(bundled(str(path))))
    with naming(path):
        try:
            stages = yaml.load(text, _Loader)
        except yaml.YAMLError as error:
            raise InputError(" ".join(str(error).split())) from error
        if not isinstance(stages, dict) or not stages:
            raise InputError("a study lists its stages by name, each with its systems")
        stages = {str(name): stage for name, stage in stages.items()}
        if unknown := [name for name in names if name not in stages]:
            raise InputError(f"it has no stage {unknown[0]!r}; choose from {', '.join(stages)}")
        plans = []
        for name in dict.fromkeys(names or stages):
            with naming(f"stage {name}"):
                plans.append(_plan(_stage(stages[name]), _within(out, name), overrides))
        return plans


def _stage(fields: Any) -> Stage:
    if not isinstance(fields, dict):
        raise InputError("it needs a mapping named systems")
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Stage)
    try:
        parsed = parser.parse_object(fields)
    except ArgumentError as error:
        raise InputError(" ".join(str(error).split())) from error
    stage = Stage(**{name: parsed[name] for name in Stage.__dataclass_fields__})
    if not stage.systems or not stage.seeds or len(set(stage.seeds)) < len(stage.seeds):
        raise InputError("it needs at least one system and one seed, and no seed twice")
    return stage


def _plan(stage: Stage, folder: Path, overrides: list[str]) -> Plan:
    shared, runs = [*_options(stage.settings), *overrides], []
    for seed in stage.seeds:
        for system, own in stage.systems.items():
            run_dir = _within(folder, str(system)) / f"{SEED_PREFIX}{seed}"
            arguments = [*shared, *_options(own or {}), f"--seed_everything={seed}", f"--run_dir={run_dir}"]
            with naming(f"system {system}"):
                cache = Settings("fit", arguments).datamodule.corpus.cache_dir
            runs.append(Run(run_dir, arguments))
    report = [*(str(folder / str(system)) for system in stage.systems), *_options({"compare": stage.compare})]
    report += [f"--split={stage.split}", f"--cache_dir={cache}", f"--out={folder / 'report.html'}"]
    evaluation = "test" if stage.split == "test" else "validate"
    return Plan(folder, shared, runs, evaluation, [*report, *_options(stage.report)])


def _within(folder: Path, name: str) -> Path:
    if not name.replace("_", "").replace("-", "").replace(".", "").isalnum():
        raise InputError(f"{name!r} names a folder, so it may hold only letters, digits, '_', '-' and '.'")
    return folder / name


def _options(settings: dict[str, Any], prefix: str = "--") -> list[str]:
    """Keys may be dotted or nested. $NAME in a text is that environment variable."""
    options = []
    for key, values in settings.items():
        if isinstance(values, dict):
            options += _options(values, f"{prefix}{key}.")
            continue
        for value in values if isinstance(values, list) else [values]:
            try:
                text = Template(value).substitute(os.environ) if isinstance(value, str) else json.dumps(value)
            except (KeyError, ValueError, TypeError) as error:
                cause = f"set the environment variable {error}" if isinstance(error, KeyError) else error
                raise InputError(f"{key} is {value}: {cause}") from error
            options.append(f"{prefix}{key}={text}")
    return options
