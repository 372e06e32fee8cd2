"""The review's web app. Every address starts with a secret token, and names a photo only by the id of its content."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import pandas as pd
from flask import Blueprint, Flask, Response, abort, jsonify, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from photoviews.data import DATA
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines.commands.apply import apply
from photoviews.pipelines.datasets.album import PREVIEWS
from photoviews.pipelines.datasets.shoot import has_content
from photoviews.pipelines.export.sheets import face_crops
from photoviews.pipelines.metadata.marks import STARS
from photoviews.pipelines.review.pictures import face_jpegs, original_jpeg
from photoviews.pipelines.review.state import Json, Review

_MAX_REQUEST_BYTES = 32 * 1024**2
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_FIELDS = {
    "key": lambda value: isinstance(value, str),
    "keep": lambda value: value is None or isinstance(value, bool),
    "stars": lambda value: value is None or (type(value) is int and value in STARS),
    "series": lambda value: isinstance(value, str) and (value == "" or (value.isalnum() and len(value) <= 32)),
}


def make_app(review: Review, token: str) -> Flask:
    app = Flask(__name__, static_folder=None, template_folder=DATA / "pages")
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    for blueprint in (_page_routes(review), _picture_routes(review)):
        app.register_blueprint(blueprint, url_prefix=f"/{token}")

    @app.before_request
    def admit() -> None:
        """Another site can make the browser call this port, directly or under a name of its own."""
        port = request.environ["SERVER_PORT"]
        is_local = request.host in (f"127.0.0.1:{port}", f"localhost:{port}")
        is_own_page = request.origin in (None, f"http://{request.host}")
        has_token = secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if not (is_local and is_own_page and has_token):
            abort(403, "Open the address that `photoviews review` printed.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers["Cache-Control"] = (
            "private, max-age=86400" if response.mimetype == "image/jpeg" else "no-store"
        )
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.errorhandler(PhotoviewsError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> tuple[Response, int]:
        return jsonify(error=str(error)), 409

    return app


def _page_routes(review: Review) -> Blueprint:
    routes, one_export = Blueprint("page", __name__), threading.Lock()

    @routes.get("/")
    def page() -> Response:
        nonce = secrets.token_urlsafe()
        html = render_template("picks.html", data=review.page_data(), nonce=nonce).encode(errors="replace")
        return Response(html, mimetype="text/html", headers={"Content-Security-Policy": _POLICY.format(nonce=nonce)})

    @routes.post("/decisions")
    def decisions() -> Response:
        """Saves the changes, if any, and answers with all that the page has not yet heard."""
        changes, since = _field("changes", list), _field("since", int)
        if not all(map(_is_change, changes)):
            abort(400, "A change has a key, and any of keep, stars and series.")
        if changes:
            review.decide(changes)
        return jsonify(review.updates(since))

    @routes.post("/export")
    def export() -> Response:
        app, copy_to, dry_run = _field("xmp", str), _field("copy_to", str).strip(), _field("dry_run", bool)
        if not (app or copy_to) or "\0" in copy_to:
            abort(400, "Choose an app, or name a folder for the keepers.")
        with one_export, _overheard() as records:
            apply(review.shoot.folder, xmp=app or None, copy_to=copy_to or None, dry_run=dry_run)
            review.follow_apps()
            return jsonify(messages=[record.getMessage() for record in records])

    return routes


def _picture_routes(review: Review) -> Blueprint:
    routes = Blueprint("pictures", __name__)

    def row_of(table: pd.DataFrame, photo_id: str) -> pd.Series:
        rows = table[table["id"] == photo_id]
        if rows.empty:
            abort(404, "This photo is not in the shoot.")
        return rows.iloc[0]

    def file_of(photo_id: str) -> Path:
        file = row_of(review.shoot.files, photo_id)
        if not has_content(path := review.shoot.root / file["path"], photo_id, file["stamp"]):
            abort(404, "The file is gone or has changed since `pick`.")
        return path

    @routes.get(f"/{PREVIEWS}/<photo_id>.jpg")
    def preview(photo_id: str) -> Response:
        return send_file(review.shoot.folder / PREVIEWS / f"{row_of(review.shoot.photos, photo_id)['id']}.jpg")

    @routes.get("/originals/<photo_id>.jpg")
    def original(photo_id: str) -> Response:
        return Response(original_jpeg(file_of(photo_id), photo_id), mimetype="image/jpeg")

    @routes.get("/faces/<photo_id>/<int:number>.jpg")
    def face(photo_id: str, number: int) -> Response:
        boxes = tuple(face["box"] for face in face_crops(row_of(review.shoot.photos, photo_id)["face_boxes"]))
        if number >= len(boxes):
            abort(404, "The photo has no such face.")
        return Response(face_jpegs(file_of(photo_id), photo_id, boxes)[number], mimetype="image/jpeg")

    return routes


def _field(name: str, kind: type) -> Any:
    body = request.get_json()
    if not isinstance(body, dict) or not isinstance(body.get(name), kind):
        abort(400, f"The request needs {name}, of the type {kind.__name__}.")
    return body[name]


def _is_change(change: Json) -> bool:
    if not isinstance(change, dict) or "key" not in change:
        return False
    return all(name in _FIELDS and _FIELDS[name](value) for name, value in change.items())


@contextmanager
def _overheard() -> Iterator[list[logging.LogRecord]]:
    """What the command line would print."""
    log, handler = logging.getLogger("photoviews"), BufferingHandler(capacity=1000)
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
