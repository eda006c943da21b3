import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests import toys

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if "RSTFORMER_TEST_DATA" not in os.environ:
        pytest.skip("RSTFORMER_TEST_DATA names no folder of real corpora")
    return Path(os.environ["RSTFORMER_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return toys.write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return toys.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def toy_settings(backbone, corpus, cache_dir):
    """Arguments for a quick run of a tiny model on ten short documents."""
    return toys.arguments(
        {
            "model.backbone": backbone,
            "model.learning_rate": 3e-3,
            "model.warmup_steps": 2,
            "data.source": corpus,
            "data.cache_dir": cache_dir,
            "data.max_source_tokens": 260,
            "data.max_target_tokens": 16,
            "data.eval_batch_size": 2,
            "data.num_workers": 0,
            "trainer.max_epochs": 2,
            "trainer.accelerator": "cpu",
            "trainer.enable_progress_bar": False,
        }
    )
