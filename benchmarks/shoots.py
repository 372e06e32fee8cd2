"""`pick` and `tag` in photos a second, from an empty store and then again, as commands and from Python."""

import numpy as np
from harness import photoviews, timed
from inputs import display_p3, photos
from PIL import Image

from photoviews.pipelines import Compute, pick, tag

COUNTS = {"800px": 600, "12mp": 150, "24mp": 60, "45mp": 40, "heic": 60}
SMALL = 10


def with_faces(bench, count):
    """The 12 MP inputs, each with three real faces side by side, whose photos are an eighth of the frame wide."""
    folder, faces = bench.fresh(), sorted((bench.data / "faces" / "smiling").iterdir())
    for number, path in enumerate(sorted(photos(bench, "12mp", count).iterdir())):
        frame = Image.open(path)
        for place, chosen in enumerate(np.random.default_rng(number).choice(len(faces), 3)):
            frame.paste(Image.open(faces[chosen]).resize((500, 500)), (900 + 800 * place, 1000))
        frame.save(folder / path.name, quality=93, icc_profile=display_p3(bench.data))
    return folder


def _row(bench, work, folder, count):
    row = {"Files": work, "Photos": count}
    for command in ("pick", "tag"):
        arguments = (command, folder, "--out", bench.fresh(), "--store", bench.fresh())
        row[f"Cold {command}, photos/s"] = count / photoviews(*arguments).seconds
        row[f"Warm {command}, s"] = photoviews(*arguments).seconds
    return row


def commands(bench):
    _row(bench, "", photos(bench, "800px", 2), 2)  # so that the models are fetched and converted
    yield _row(bench, "12mp", photos(bench, "12mp", SMALL), SMALL)
    for kind, full in COUNTS.items():
        yield _row(bench, kind, photos(bench, kind, bench.count(full)), bench.count(full))
    yield _row(bench, "12mp, three faces", with_faces(bench, bench.count(60)), bench.count(60))


def from_python(bench):
    """In a process that has made one such call before."""
    for function in (pick, tag):
        function(photos(bench, "800px", 2), bench.fresh(), compute=Compute(bench.fresh()))
        for count in (SMALL, bench.count(COUNTS["12mp"])):
            folder, out, compute = photos(bench, "12mp", count), bench.fresh(), Compute(bench.fresh())
            cold, warm = (timed(lambda: function(folder, out, compute=compute))[0] for _ in range(2))  # noqa: B023
            yield {
                "Function": function.__name__,
                "12 MP photos": count,
                "Cold, photos/s": count / cold,
                "Warm, s": warm,
            }


PARTS = [commands, from_python]
