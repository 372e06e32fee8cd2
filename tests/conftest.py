import logging
import os
import shutil

import pytest
from helpers import make_classes, make_series
from hypothesis import HealthCheck, settings

# timm and transformers download for themselves, and their HTTP library overflows on a timeout of years.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", "10")), 86_400))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_store(tmp_path_factory):
    """No test touches the user's store. Most share this one, so real photos are extracted once."""
    os.environ["PHOTOVIEWS_STORE"] = str(tmp_path_factory.mktemp("store"))


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store of the test's own."""
    monkeypatch.setenv("PHOTOVIEWS_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture(autouse=True)
def plain_logging():
    """Undoes what the command line does to the logger, so that caplog hears it."""
    log = logging.getLogger("photoviews")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.INFO)


@pytest.fixture(scope="session")
def series(tmp_path_factory):
    return make_series(tmp_path_factory.mktemp("series"))


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return make_classes(tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A page on which any script error or alert fails the test."""
    context, problems = browser.new_context(viewport={"width": 1300, "height": 800}), []
    page = context.new_page()
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    yield page
    context.close()
    assert not problems
