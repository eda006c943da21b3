"""Fill the parse cache."""

import logging

from datasets import Dataset
from tqdm import tqdm

from rstformer.data.parse_cache import ParseCache
from rstformer.discourse.parsing import load_parser, parse
from rstformer.errors import InputError

log = logging.getLogger(__name__)


def parse_missing(table: Dataset, split: str, cache: ParseCache, parser: str, shard: int = 0, shards: int = 1) -> None:
    """Parse this shard's documents that have neither a gold tree nor a cached parse."""
    rows = [row for row in range(shard, len(table), shards) if not _ready(table[row], cache)]
    if not rows:
        return
    load_parser(parser)  # a parser that cannot be loaded is an error of its own, not a failure on each text
    failed = 0
    for row in tqdm(rows, desc=f"Parsing {split}", unit="document"):
        example = table[row]
        if _ready(example, cache):  # a repeated text, or another job's work
            continue
        try:
            discourse = parse(example["document"], parser)
        except (InputError, RuntimeError, MemoryError) as error:
            log.warning("%s has no parse and is read as plain LED: %s", example["id"], error)
            failed += 1
        else:
            cache.put(discourse)
    if 2 * failed > (total := len(range(shard, len(table), shards))):
        raise InputError(f"the parser {parser!r} failed on {failed} of {total} {split} documents")


def _ready(example: dict[str, str], cache: ParseCache) -> bool:
    return bool(example["tree"]) or example["document"] in cache
