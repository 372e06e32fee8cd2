"""Serving a review on loopback."""

import logging
import secrets
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from waitress import create_server

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines.review.routes import make_app
from photoviews.pipelines.review.state import Review

log = logging.getLogger(__name__)

_THREADS = 8  # more than a browser's six connections, so that a decision never waits for a RAW file


def serve_review(folder: str | Path, *, port: int = 0, browser: bool = True) -> None:
    """Serves the sheet in `folder`, the `out` of `pick`, until it is interrupted. Port 0 is any free one."""
    with serving(folder, port) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        log.info("Each decision is saved at once. Press Ctrl+C here when you have finished.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        while True:
            time.sleep(60)


@contextmanager
def serving(folder: str | Path, port: int = 0) -> Iterator[str]:
    """Gives the page's address, which holds the token."""
    state, token = Review(folder), secrets.token_urlsafe(16)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a screen of previews always makes a queue
    try:
        server = create_server(make_app(state, token), host="127.0.0.1", port=port, threads=_THREADS)
    except OSError as error:
        raise PhotoviewsError(f"Cannot listen on port {port}: {error.strerror}. Leave out --port.") from error
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}/{token}/"
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(server.close)
        state.close()
