"""The program that runs in a decoder process: one decode of a photo feeds all its views."""

import faulthandler
import io
import os
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
from PIL import Image

from photoviews.featurestore.decode import decode
from photoviews.featurestore.errors import OUT_OF_MEMORY, PhotoviewsError, UnreadablePhotoError
from photoviews.featurestore.extraction.decoders import Reply, Request
from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.featurestore.photo import Photo
from photoviews.featurestore.store.ids import content_id, read_photo
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.computing import compute_view

PATIENCE_SECONDS = 300


def prepare(request: Request, views: list[View]) -> Reply:
    data = read_photo(request.path)
    if content_id(data) != request.photo_id:
        raise UnreadablePhotoError("it changed while the job ran; run again")
    needs = [views[number].needs for number in request.views]
    working = bool(request.pixels or request.preview) or any(one.working or one.metadata or one.views for one in needs)
    photo, reply = decode(data, suffix(request.path) in RAW_SUFFIXES, working), Reply()
    photo.pixels.flags.writeable = False  # no view may change what the next one sees
    for number in request.views:
        start = time.perf_counter()
        reply.values[number] = compute_view(views[number], photo)
        reply.seconds[number] = time.perf_counter() - start
    if request.pixels:
        reply.pixels = photo.pixels
    if request.preview:
        _save_preview(photo, Path(request.preview))
    return reply


def _save_preview(photo: Photo, path: Path) -> None:
    """Bare pixels, so no metadata of the photo reaches the output."""
    content, draft = io.BytesIO(), path.with_suffix(f".{os.getpid()}")
    Image.frombuffer("RGB", photo.pixels.shape[1::-1], photo.pixels, "raw", "RGB", 0, 1).save(
        content, "JPEG", quality=80
    )
    try:
        draft.write_bytes(content.getbuffer())
        draft.replace(path)
    except OSError as error:
        raise PhotoviewsError(f"Cannot write {path}: {error.strerror}. Make room, or name another --out.") from error


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    # Codecs print their complaints, which would corrupt the replies and the progress bar.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    cv2.setNumThreads(1)
    views: list[View] = []
    with suppress(EOFError, BrokenPipeError):
        while True:
            message = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
            answer: Reply | PhotoviewsError = Reply()
            try:
                if isinstance(message, bytes):
                    views = pickle.loads(message)
                else:
                    answer = prepare(message, views)
            except UnreadablePhotoError as error:
                answer = Reply(failure=str(error))
            except MemoryError:
                answer = Reply(failure=OUT_OF_MEMORY)
            except PhotoviewsError as error:
                answer = error
            except ImportError as error:
                answer = PhotoviewsError(f"A view needs a module that the workers lack: {error}. Install it there.")
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, replies, protocol=5)
            replies.flush()


if __name__ == "__main__":
    main()
