"""export, score, report, fetch, rate and tally: the commands that follow a run."""

import json
import logging
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rstformer.cli.options import add_cache_option, add_command, add_page_option, count, page_target, write_page
from rstformer.defaults import BUILTIN, MetricOptions, cache_folder
from rstformer.errors import InputError
from rstformer.files import write_text

if TYPE_CHECKING:
    from rstformer.evaluation.metrics.base import Item
    from rstformer.evaluation.scoring import Scorer

log = logging.getLogger("rstformer")


def add_commands(commands: Any) -> None:
    command = add_command(commands, "export", export)
    command.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    command.add_argument("out_dir", type=Path, metavar="OUT_DIR")

    command = add_command(commands, "score", score)
    command.add_argument("file", type=Path, metavar="FILE", help="rows of id, source, reference and prediction")
    _add_metric_options(command, "rouge")

    _add_report_options(add_command(commands, "report", report))
    _add_metric_options(add_command(commands, "fetch", fetch), "all")

    command = add_command(commands, "rate", rate)
    _add_systems(command)
    command.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder for the pages and their key"
    )
    command.add_argument("--documents", type=count, default=10, metavar="N", help="default: 10")
    command.add_argument("--raters", type=count, default=3, metavar="N", help="default: 3")
    command.add_argument("--seed", type=int, default=0, help="of the sample and the shuffling")

    command = add_command(commands, "tally", tally)
    command.add_argument("kit", type=Path, metavar="DIR", help="the folder that `rate` wrote")
    command.add_argument("files", type=Path, nargs="+", metavar="FILE", help="the files that the raters sent back")


def _add_report_options(command: ArgumentParser) -> None:
    _add_systems(command)
    add_page_option(command)
    command.add_argument("--baselines", default="full,lead3,leadk,extractive", help="or none; default: %(default)s")
    command.add_argument("--scorer", type=Path, action="append", default=[], help="add your extractive scorer's folder")
    command.add_argument(
        "--compare", action="append", default=[], metavar="SYSTEM:CONTROL", help="default: each against no discourse"
    )
    _add_metric_options(command, "all")


def _add_systems(command: ArgumentParser) -> None:
    kinds = "a tested run, a folder of runs named seed-N, or a file for `score`"
    command.add_argument("systems", type=Path, nargs="+", metavar="RUN_DIR", help=kinds)
    command.add_argument("--split", choices=("test", "validation"), default="test", help="default: test")


def _add_metric_options(command: ArgumentParser, default: str) -> None:
    names = "rouge, meteor, novelty, alignment, fragments (together: lexical), bertscore, summac_zs, summac_conv, all"
    command.add_argument("--metrics", default=default, help=f"with commas between: {names}; default: {default}")
    command.add_argument("--bertscore_model", default=MetricOptions.bertscore_model, help="default: %(default)s")
    command.add_argument("--bertscore_layer", type=count, metavar="N", help="default: the one tuned for that model")
    command.add_argument("--summac_model", default=MetricOptions.summac_model, help="default: %(default)s")
    command.add_argument("--summac_conv_weights", metavar="FILE", help="default: the published ones")
    add_cache_option(command)


def _scorer(options: Namespace) -> "Scorer":
    from rstformer.evaluation.metrics import make_metrics
    from rstformer.evaluation.scoring import Scorer

    settings = MetricOptions(**{field.name: getattr(options, field.name) for field in fields(MetricOptions)})
    return Scorer(make_metrics(options.metrics, settings), cache_folder(options.cache_dir))


def export(options: Namespace) -> None:
    """Turn a run's best checkpoint into a model folder."""
    from rstformer.training.export import export as export_run

    export_run(options.run_dir, options.out_dir)
    log.info("Wrote %s", options.out_dir)


def score(options: Namespace) -> None:
    """Score any system's predictions."""
    from rstformer.evaluation.systems import read_system

    scorer, items = _scorer(options), list(read_system(options.file).items.values())
    print(json.dumps(scorer.summary(items, scorer(items)) | scorer.provenance(), indent=2))


def fetch(options: Namespace) -> int:
    """Download the metrics' models and data, for a machine that will have no network."""
    scorer = _scorer(options)
    ready = [name for name in scorer.metrics if scorer.load(name)]
    log.info("Ready: %s", ", ".join(ready) or "none")
    return 2 if scorer.not_computed else 0


def report(options: Namespace) -> None:
    """Score and compare systems on one HTML page."""
    from rstformer.evaluation.report import Report
    from rstformer.evaluation.systems import line_up

    target, scorer, baselines = page_target(options, "report"), _scorer(options), _baselines(options)
    result = Report(line_up(options.systems, options.split), baselines, scorer, options.compare)
    write_page(result.page(), target, [*result.tables, result.documents_table()])
    for table in result.tables:
        if table.name in ("table2", "table3"):
            log.info("\n%s", table.markdown())
    for scored in result.runs:
        if run := scored.system.run_dir:
            try:
                _record(run, options.split, result.summary(scored), scorer.provenance())
            except OSError as error:
                log.warning("%s: its scores are in the report alone (%s)", run, error.strerror)


def check_report(arguments: list[str]) -> None:
    """Refuse faulty options of a report whose runs do not exist yet."""
    from rstformer.evaluation.systems import comparison

    parser = ArgumentParser(exit_on_error=False)
    _add_report_options(parser)
    try:
        options, unknown = parser.parse_known_args(arguments)
    except ArgumentError as error:
        raise InputError(str(error)) from error
    if unknown:
        raise InputError(f"there is no option {unknown[0]}")
    _scorer(options)
    names = [*_baselines(options), *(path.name for path in options.systems)]
    for pair in options.compare:
        comparison(pair, names)


def _record(run: Path, split: str, means: dict[str, Any], provenance: dict[str, Any]) -> None:
    from tensorboard.summary import Writer

    write_text(run / split / "metrics.json", json.dumps(means | provenance, indent=2) + "\n")
    writer = Writer(str(run / "tensorboard" / split))
    for name, value in means.items():
        if value is not None:
            writer.add_scalar(f"{split}/{name}", value, 0)
    writer.close()


def _baselines(options: Namespace) -> dict[str, Callable[["Item"], str]]:
    from rstformer.data.parse_cache import ParseCache
    from rstformer.evaluation import baselines
    from rstformer.evaluation.published import NAMES
    from rstformer.extractive.models import SentenceScorer
    from rstformer.extractive.summary import extract

    cache = ParseCache(cache_folder(options.cache_dir), BUILTIN)

    def extractive(scorer: SentenceScorer | None) -> Callable[["Item"], str]:
        return lambda item: " ".join(
            extract([*map(cache.parse, item.parts)], words=max(baselines.reference_words(item), 1), scorer=scorer)
        )

    known = {
        "full": (NAMES["full"], baselines.full_article),
        "lead3": (NAMES["lead3"], baselines.lead_3),
        "leadk": (NAMES["leadk"], baselines.lead_k),
        "extractive": ("Extractive", extractive(None)),
    }
    names = [name for part in options.baselines.lower().split(",") if (name := part.strip()) != "none"]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no baseline {unknown[0]!r}; choose from {', '.join(known)}, or none")
    own = {f"Extractive ({folder})": extractive(SentenceScorer.load(folder)) for folder in options.scorer}
    return dict(known[name] for name in names) | own


def rate(options: Namespace) -> None:
    """Write blinded pages on which people rate summaries."""
    from rstformer.evaluation.human import write_kit
    from rstformer.evaluation.systems import line_up

    write_kit(line_up(options.systems, options.split), options.out, options.documents, options.raters, options.seed)
    log.info("Send each rater one page from %s. Keep key.json to yourself.", options.out)


def tally(options: Namespace) -> None:
    """Turn raters' files into the paper's Table 4."""
    from rstformer.evaluation.human import tally as tally_ratings

    table = tally_ratings(options.kit, options.files)
    table.write(options.kit)
    print(f"{table.markdown()}\n{table.note}")
