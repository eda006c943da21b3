"""Score a file of any system's predictions."""

from pathlib import Path

from rstformer.errors import InputError
from rstformer.evaluation.rouge import corpus_scores
from rstformer.tables import read_rows


def score_file(path: Path) -> dict[str, float]:
    """Rows need `prediction` and `reference`, which may be a list. An `id` must not repeat."""
    predictions, references, places = [], [], dict[str, str]()
    for row in read_rows(path, "prediction"):
        predictions.append(" ".join(row.texts("prediction")))
        references.append(row.texts("reference"))
        if not references[-1]:
            raise InputError(f"{row.place}: the reference is empty")
        if "id" in row and places.setdefault(str(row["id"]), row.place) != row.place:
            raise InputError(f"{row.place}: the id {row['id']!r} is also at {places[str(row['id'])]}")
    if not predictions:
        raise InputError(f"{path}: it has no rows")
    return corpus_scores(predictions, references)
