"""The report: the paper's Tables 1 to 3 and Figures 4 to 6 for any systems on the same documents."""

import logging
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from rstformer.errors import InputError
from rstformer.evaluation import published
from rstformer.evaluation.metrics.base import Item
from rstformer.evaluation.pooling import Scored, pooled, with_losses
from rstformer.evaluation.scoring import Scorer, mean_of
from rstformer.evaluation.significance import RESAMPLES, compare, interval
from rstformer.evaluation.systems import System, comparison, derived
from rstformer.pages import render
from rstformer.pages.figures import Chart
from rstformer.pages.table import Cell, Number, Table

log = logging.getLogger(__name__)
HEADINGS = {
    "loss": "Loss",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
    "rougeLsum": "ROUGE-Lsum",
    "bertscore": "BERTScore",
    "meteor": "METEOR",
}
LOSS_DIGITS = 4  # variants differ by thousandths
ABLATIONS = ("ldd_only", "random", "one_best")
REFERENCE = "Reference"
ALIGNMENT_BINS = 10


class Report:
    def __init__(
        self,
        systems: Sequence[System],
        baselines: Mapping[str, Callable[[Item], str]],
        scorer: Scorer,
        comparisons: Sequence[str] = (),
    ) -> None:
        """`systems` are lined up. The first one without discourse is the one to beat, or else the first system.

        `comparisons` are the SYSTEM:CONTROL pairs for the table of differences; by default each against that one.
        """
        names = [*baselines, *dict.fromkeys(system.seed_of or system.name for system in systems)]
        self.pairs = [comparison(text, names) for text in comparisons]
        self.scorer, self.first, self.warnings = scorer, systems[0], list[str]()
        trivial = []
        for name, predict in baselines.items():
            try:
                if not all(item.source for item in self.first.items.values()):
                    raise InputError("it needs every document's text. Add it in a column named source")
                trivial.append(derived(name, self.first, predict))
            except InputError as error:
                log.warning("%s is not computed: %s", name, error)
                self.warnings.append(f"{name} is not computed: {error}.")
        self.baselines = self._scored(trivial, ("rouge", "bertscore", "meteor"))
        self.runs = with_losses(self._scored(systems))
        self.systems = pooled(self.runs)
        reference = derived(REFERENCE, self.first, lambda item: item.references[0])
        (self.reference,) = self._scored([reference], ("novelty", "alignment", "fragments"))
        self.control = next((scored for scored in self.systems if scored.variant == "none"), self.systems[0])
        self.corpus: str | None = self.first.settings.get("corpus")
        self.warnings += [f"{name} is not computed: {reason}." for name, reason in scorer.not_computed.items()]
        self.headings = {key: text for key, text in HEADINGS.items() if any(key in s.scores[0] for s in self.systems)}
        self.tables = [table for table in self._tables() if table.rows]

    def _scored(self, systems: Sequence[System], only: Sequence[str] | None = None) -> list[Scored]:
        # Document by document, so that the systems share the work on a source or reference.
        scores = (
            self.scorer([system.items[name] for name in self.first.items for system in systems], only)
            if systems
            else []
        )
        return [Scored(system, scores[index :: len(systems)]) for index, system in enumerate(systems)]

    def summary(self, scored: Scored) -> dict[str, Any]:
        return self.scorer.summary(list(scored.system.items.values()), scored.scores)

    def _tables(self) -> list[Table]:
        ablations = [scored for scored in self.systems if scored.variant in ABLATIONS and scored is not self.control]
        main = [scored for scored in self.systems if not any(scored is other for other in ablations)]
        note = f"Means over {len(self.first.items)} documents, with 95% bootstrap intervals ({RESAMPLES:,} resamples)."
        if len(self.runs) > len(self.systems):
            note += " A document's score is the mean over its system's seeds, and Empty is their sum."
        if len(self.systems) > 1:
            note += (
                f" † and ‡: differs from {self.control.system.name}, in either direction, at p < 0.05 by the paired"
                " t-test and by the Kolmogorov-Smirnov test; not corrected for multiple comparisons."
            )
        columns = ["System", *self.headings.values(), "Empty"]
        controlled = [self.control, *ablations] if ablations else []
        return [
            self._statistics(),
            Table("table2", "Table 2. Scores", columns, [*map(self._row, [*self.baselines, *main])], note),
            Table("table3", "Table 3. Ablations", columns, [*map(self._row, controlled)], note),
            self._differences(),
            self._published(),
            self._settings(),
        ]

    def _statistics(self) -> Table:
        rows: list[list[Cell]] = []
        sizes = self.first.settings.get("split_sizes", {})
        if "coverage" in self.reference.scores[0]:
            ours = [mean_of(self.reference.scores, key) or 0.0 for key in published.STATISTICS_COLUMNS]
            rows.append([f"These {len(self.first.items)} documents", *self._facts(sizes, ours)])
        if self.corpus in published.STATISTICS:
            facts = self._facts(published.SPLIT_SIZES[self.corpus], published.STATISTICS[self.corpus])
            rows.append([f"The paper's {self.corpus}", *facts])
        columns = ["Data", "Training", "Validation", "Test", "Document words", "Summary words", "Coverage", "Density"]
        return Table(
            "table1", "Table 1. The data", [*columns, "Compression"], rows, "Of each document's first reference."
        )

    @staticmethod
    def _facts(sizes: Mapping[str, int], values: Sequence[float]) -> list[Cell]:
        counts = [Number(sizes[split], 0) if split in sizes else None for split in ("train", "validation", "test")]
        return [*counts, *(Number(value, digits) for value, digits in zip(values, (0, 0, 3, 3, 1), strict=True))]

    def _row(self, scored: Scored) -> list[Cell]:
        cells: list[Cell] = [scored.system.name]
        is_rival = any(scored is other for other in self.systems) and scored is not self.control
        for key in self.headings:
            if key in scored.scores[0]:
                mean, *bounds = interval(values := scored.column(key))
                is_tested = is_rival and key in self.control.scores[0]
                marks = compare(values, self.control.column(key)).marks if is_tested else ""
                cells.append(Number(mean, _digits(key), (bounds[0], bounds[1]), marks))
            else:
                cells.append(None)
        empty = sum(self.summary(run)["empty_predictions"] for run in scored.seeds.values() or [scored])
        return [*cells, Number(empty, 0)]

    def _differences(self) -> Table:
        named = {scored.system.name: scored for scored in [*self.baselines, *self.systems]}
        pairs = [(named[one], named[other]) for one, other in self.pairs if one in named and other in named]
        pairs = pairs if self.pairs else [(each, self.control) for each in self.systems if each is not self.control]
        rows: list[list[Cell]] = []
        for scored, control in pairs:
            for key, heading in (HEADINGS | {"summac_zs": "SummaC-ZS", "summac_conv": "SummaC-Conv"}).items():
                if key in scored.scores[0] and key in control.scores[0]:
                    (mean, low, high), t_test, ks = compare(scored.column(key), control.column(key))
                    by_seed = ", ".join(f"{each:.{_digits(key)}f}" for each in scored.gains_by_seed(control, key))
                    numbers = Number(mean, _digits(key), (low, high)), Number(t_test, 4), Number(ks, 4)
                    rows.append([scored.system.name, control.system.name, heading, *numbers, by_seed or None])
        columns = ["System", "Against", "Metric", "Difference", "p (paired t)", "p (Kolmogorov-Smirnov)", "By seed"]
        note = "Intervals resample documents, so they leave out the variation between seeds, which By seed shows."
        return Table("differences", "Paired differences", columns, rows, note)

    def _published(self) -> Table:
        ours = {scored.variant or scored.system.name: scored for scored in reversed([*self.baselines, *self.systems])}
        rows: list[list[Cell]] = []
        for key, values in published.SCORES.get(self.corpus or "", {}).items():
            theirs = dict(zip(published.SCORE_COLUMNS, values, strict=False))
            name = published.NAMES[key]
            rows.append(
                [name, "the paper", *(Number(theirs[c]) if c in theirs else None for c in published.SCORE_COLUMNS)]
            )
            if scored := ours.get(key) or ours.get(name):
                means = [mean_of(scored.scores, column) for column in published.SCORE_COLUMNS]
                rows.append([name, f"here ({scored.system.name})", *(None if m is None else Number(m) for m in means)])
        size = published.SPLIT_SIZES.get(self.corpus or "", {}).get("test")
        note = (
            f"Pu, Wang and Demberg (2023) scored {size} test documents with LED-large; this report has"
            f" {len(self.first.items)}. Their Rouge-L is ROUGE-Lsum. Their BERTScore read 512 tokens."
        )
        columns = ["System", "From", *(HEADINGS[column] for column in published.SCORE_COLUMNS)]
        return Table("published", "Beside the paper", columns, rows, note)

    def _settings(self) -> Table:
        rows = [[name, settings] for name, settings in self.scorer.provenance()["metrics"].items()]
        for scored in self.runs:
            if settings := scored.system.settings:
                rows.append(
                    [scored.system.name, "; ".join(f"{key} = {_brief(value)}" for key, value in settings.items())]
                )
        return Table("settings", "Settings", ["Of", "Settings"], rows)

    def _charts(self) -> list[Chart]:
        everyone = [self.reference, *self.systems]
        alignment = Chart(
            "Figure 4. Sentence alignment", "Where the source sentence most like each summary sentence lies."
        )
        if "alignment" in self.reference.scores[0]:
            shares = {}
            for scored in everyone:
                places = [place for each in scored.scores for place in each["alignment_places"]]
                counts = np.histogram(places, ALIGNMENT_BINS, (0, 100))[0]
                shares[scored.system.name] = (100 * counts / max(len(places), 1)).tolist()
            middles = ((np.arange(ALIGNMENT_BINS) + 0.5) * 100 / ALIGNMENT_BINS).tolist()
            alignment.lines(middles, shares, "% of summary sentences", "Place in the source, %")
        novelty = Chart("Figure 5. Novel n-grams", "The share of a summary's distinct n-grams that its source lacks.")
        _bars(novelty, everyone, {f"novel{n}": f"{n}-grams" for n in range(1, 5)}, "% novel")
        consistency = Chart(
            "Figure 6. Consistency", "ZS runs from -100 to 100 and Conv from 0 to 100; higher is better."
        )
        _bars(consistency, self.systems, {"summac_zs": "SummaC-ZS", "summac_conv": "SummaC-Conv"}, "Score")
        return [alignment, novelty, consistency]

    def documents_table(self) -> Table:
        """Every score of every summary."""
        keys = [key for key in ("loss", *self.summary(self.control)) if key in self.control.scores[0]]
        rows = [
            [run.system.name, name, *(None if each.get(k) is None else Number(each[k]) for k in keys), item.prediction]
            for run in self.runs
            for (name, item), each in zip(run.system.items.items(), run.scores, strict=True)
        ]
        return Table("documents", "", ["System", "id", *keys, "Prediction"], rows)

    def page(self) -> str:
        documents = {}
        for index, (name, item) in enumerate(self.first.items.items()):
            documents[name] = [(REFERENCE, "", text) for text in item.references]
            for scored in self.runs:
                each = scored.scores[index]
                line = " · ".join(f"{heading} {each[key]:.1f}" for key, heading in HEADINGS.items() if key in each)
                documents[name].append((scored.system.name, line, scored.system.items[name].prediction))
        *tables, settings = self.tables
        return render(
            "report",
            title="Evaluation of " + ", ".join(scored.system.name for scored in self.systems),
            subtitle=f"{len(self.first.items)} documents · rstformer {version('rstformer')}",
            warnings=self.warnings,
            parts=[*tables, *self._charts(), settings],
            documents=documents,
        )


def _digits(key: str) -> int:
    return LOSS_DIGITS if key == "loss" else 2


def _bars(chart: Chart, systems: Sequence[Scored], headings: Mapping[str, str], axis: str) -> None:
    if keys := [key for key in headings if key in systems[0].scores[0]]:
        means = {scored.system.name: [float(np.mean(scored.column(key))) for key in keys] for scored in systems}
        chart.bars([headings[key] for key in keys], means, axis)


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
