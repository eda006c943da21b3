import logging
import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported, which transformers may do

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


@pytest.fixture(scope="session", autouse=True)
def _own_cache(cache_dir):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RSTFORMER_CACHE", str(cache_dir))
        yield


@pytest.fixture(autouse=True)
def _logs_reach_caplog():
    """The command line gives the package's logger a handler of its own."""
    logger = logging.getLogger("rstformer")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser):
    """Opens a file offline. The test fails if the page's script does, or if the page asks for another file."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}), []

    def open_(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_
    context.close()
    assert not faults
