"""How the picker takes on a simulated taste, over three shoots that each continue from the run before.

A series is a real photo in two looks, both sharp, and the simulated photographer always keeps the same look. They
never judge blur or shut eyes, so whatever the picker still knows of these it has kept from its start.
"""

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageFilter

from photoviews.pipelines import Compute, pick, train

DECISIONS = (10, 30, 100)  # in all, after each shoot
HELD_OUT = 60
BLUR_SHARE = 1 / 300  # of the long side: a radius that is plain at once on a full screen


def _warmer(image, strength):
    gains = np.array([1 + 0.12 * strength, 1, 1 - 0.12 * strength])
    return Image.fromarray((np.asarray(image) * gains).clip(0, 255).astype(np.uint8))


TASTES = {  # a look at strength 1 is liked, and at -1 is not
    "muted colour": lambda image, strength: ImageEnhance.Color(image).enhance(1 - 0.35 * strength),
    "warm light": _warmer,
    "low key": lambda image, strength: ImageEnhance.Brightness(image).enhance(0.9 - 0.15 * strength),
}


def _frames(source, look, number):
    """Reframed a little and at random, as two shots by hand are."""
    generator, image = np.random.default_rng(number), Image.open(source).convert("RGB")
    frames = {}
    for name, strength in (("liked", 1), ("other", -1)):
        left, top = generator.uniform(0, 0.06, 2) * image.size
        crop = image.crop((left, top, left + 0.94 * image.width, top + 0.94 * image.height))
        frames[name] = look(crop, strength * generator.uniform(0.5, 1.5))
    return frames


def _shoot(folder, series):
    """Takes each series as images by name, and gives the table that `pick` reads."""
    rows = []
    for number, frames in enumerate(series):
        for name, image in frames.items():
            image.save(folder / f"{number}-{name}.jpg", quality=92)
            rows.append((f"{number}-{name}.jpg", number))
    pd.DataFrame(rows, columns=["path", "series"]).to_csv(folder / "series.csv", index=False)
    return folder / "series.csv"


def _trials(bench, sources, look):
    """Held-out series in which the frame called `right` should come first. A fault is always in the liked look."""
    pairs = [_frames(source, look, number) for number, source in enumerate(sources)]
    portraits = bench.data / "faces" / "portraits"

    def blurred(image):
        return image.filter(ImageFilter.GaussianBlur(BLUR_SHARE * max(image.size)))

    def eyes(shut):
        opened = shut.with_name(shut.name.replace("sleepy", "normal"))
        return {"right": _frames(opened, look, 0)["other"], "wrong": _frames(shut, look, 0)["liked"]}

    trials = {
        "Liked look first": [{"right": pair["liked"], "wrong": pair["other"]} for pair in pairs],
        "Sharp frame first": [{"right": pair["other"], "wrong": blurred(pair["liked"])} for pair in pairs],
        "Open eyes first": [eyes(shut) for shut in sorted(portraits.glob("*-sleepy.jpg"))],
    }
    return {name: _shoot(bench.fresh(), series) for name, series in trials.items()}


def simulated_taste(bench):
    compute, sources = Compute(bench.work / "taste-store"), sorted((bench.data / "sports" / "novel").glob("*/*.jpg"))
    sources = np.random.default_rng(0).permutation(sources)[: HELD_OUT + DECISIONS[-1]]

    def agreement(table, run):
        best = pick(table, bench.fresh(), run=run, compute=compute).query("rank == 1")
        return float(best["path"].str.endswith("right.jpg").mean())

    for taste, look in TASTES.items():
        trials, run, done = _trials(bench, sources[:HELD_OUT], look), "picker", 0
        for total in (0, *DECISIONS):
            if total:
                series = (_frames(sources[HELD_OUT + number], look, HELD_OUT + number) for number in range(done, total))
                picks = pick(_shoot(bench.fresh(), series), out := bench.fresh(), run=run, compute=compute)
                decisions = picks[["path"]].assign(keep=picks["path"].str.endswith("liked.jpg"))
                decisions.to_csv(out / "decisions.csv", index=False)
                run, done = train("series", out, bench.fresh(), compute=compute), total
            yield {"Taste": taste, "Decisions": total} | {name: agreement(table, run) for name, table in trials.items()}


PARTS = [simulated_taste]
