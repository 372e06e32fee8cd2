"""`demo`: the main job from end to end, on synthetic series of the photos that scikit-image bundles.

It is a comparison that the head can lose. The faults are slight, and the baseline is the usual measure of sharpness.
Twelve scenes are too few for one test split, so each is held out once, in cross-validation.
"""

import itertools
import logging
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from skimage import data

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import write_whole
from photoviews.pipelines.commands.extract import extract
from photoviews.pipelines.evaluation.reporting import write_report
from photoviews.pipelines.evaluation.results import Row
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import claim_folder, write_csv
from photoviews.pipelines.pages import write_page
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.synthetic.faults import Scene
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.tasks.statistics import mean_intervals
from photoviews.pipelines.training.trainer import train

log = logging.getLogger(__name__)

# scikit-image installs these with itself. None shows a person.
_OBJECTS = ("chelsea", "coffee", "stereo_motorcycle", "rocket", "coins", "hubble_deep_field")
_TEXTURES = ("brick", "grass", "gravel", "moon", "immunohistochemistry", "retina")
_FAULTS = {"defocus": "defocus", "shake": "shake", "subject": "soft subject", "noise": "noise"}  # and their titles
_SOUND = "no fault"
_SEVERITIES = (-0.27, -0.12)  # 0 is just visible; any lower than this, a defocus would stay inside one pixel
_SERIES_PER_SCENE = 3
_FOLDS = 4
_LONGEST_SIDE = 640
_HEAD, _BASELINE = "trained head", "Laplacian variance"


def demo(out: str | Path = "photoviews-demo", *, compute: Compute = HERE) -> pd.DataFrame:
    """Makes series, trains on them, and writes a report and a contact sheet.

    Returns a row for each scorer: its `accuracy` on `pairs` of held-out scenes, the 95% interval (`low`, `high`),
    and its accuracy on each fault.
    """
    folder = claim_folder(out, "demo")
    frames, table = make_series(folder), folder / "scores.csv"
    write_csv(frames, table)
    counts = extract(table, preset("series")[1], compute=compute).counts
    log.info("Views of %(photos)d synthetic frames: %(computed)d computed, %(cached)d cached.", counts)

    names = (folder / f"run-{number}" for number in itertools.count(1))
    parent = next(name for name in names if not name.exists())
    runs = [
        train("series", table, parent / f"fold-{fold}", folds=_FOLDS, fold=fold, compute=compute)
        for fold in range(_FOLDS)
    ]
    write_report([Row(_HEAD, runs)], [], claim_folder(folder / "report", "report"), compute)
    log.info("Trained a head for each of %d folds, in %s. Their report is in %s.", _FOLDS, parent, folder / "report")

    frames[_HEAD] = frames["path"].map(pd.concat(_held_out_strengths(run, compute) for run in runs))
    frames[_BASELINE] = [_laplacian_variance(folder / path) for path in frames["path"]]
    comparison = _compare(frames)
    _write_sheet(folder / "index.html", frames, comparison)
    comparison.attrs = {"scenes": frames["group"].nunique(), "sheet": str(Path(out) / "index.html")}
    return comparison


def make_series(folder: Path) -> pd.DataFrame:
    """Each series is one crop of a scene, shot once well and once with each fault. `group` keeps a scene together."""
    generator, rows = np.random.default_rng(0), []
    (folder / "photos").mkdir(exist_ok=True)
    for name in _OBJECTS + _TEXTURES:
        pixels = _bundled_photo(name)
        for number in range(_SERIES_PER_SCENE):
            scene, series = Scene.of(_random_crop(pixels, generator), generator), f"{name}-{number}"
            for fault in (None, *_FAULTS):
                path = f"photos/{series}-{fault or 'sound'}.jpg"
                write_whole(folder / path, scene.shoot(generator, fault, generator.uniform(*_SEVERITIES)))
                labels = {"score": 0, "fault": _FAULTS[fault]} if fault else {"score": 1, "fault": _SOUND}
                rows.append({"path": path, "series": series, "group": name} | labels)
    return pd.DataFrame(rows)


def _bundled_photo(name: str) -> np.ndarray:  # (height, width, 3)
    loaded = getattr(data, name)()
    image = Image.fromarray(loaded[0] if isinstance(loaded, tuple) else loaded).convert("RGB")  # a stereo pair's left
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return np.asarray(image)


def _random_crop(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    height, width = (3 * side // 4 for side in pixels.shape[:2])
    top, left = generator.integers(height // 3), generator.integers(width // 3)
    return pixels[top : top + height, left : left + width]


def _held_out_strengths(run: Run, compute: Compute) -> pd.Series:
    """By path, for the run's test photos only. A strength orders a photo within its series."""
    held_out = run.dataset.take(run.dataset.photos["split"] == "test")
    strengths = run.score(held_out.features(compute)).strengths(pd.factorize(held_out.photos["series"])[0])
    return pd.Series(strengths, held_out.photos["path"])


def _laplacian_variance(path: Path) -> float:
    with Image.open(path) as image:
        return float(cv2.Laplacian(np.asarray(image.convert("L")), cv2.CV_32F).var())


def _compare(frames: pd.DataFrame) -> pd.DataFrame:
    """A pair is a faulty frame and the sound one of its series. A dead heat is half right."""
    sound, faulty = frames[frames["fault"] == _SOUND].set_index("series"), frames[frames["fault"] != _SOUND]
    rows = {}
    for scorer in (_HEAD, _BASELINE):
        lead = faulty["series"].map(sound[scorer]) - faulty[scorer]
        correct = (1 + np.sign(lead)) / 2
        figure = mean_intervals(faulty["group"], {scorer: correct})[scorer]
        overall = {"accuracy": figure["value"], "low": figure["low"], "high": figure["high"]}
        rows[scorer] = overall | correct.groupby(faulty["fault"], sort=False).mean().to_dict()
    rows["chance"] = dict.fromkeys(["accuracy", *_FAULTS.values()], 0.5)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("scorer").assign(pairs=len(faulty))


def _write_sheet(path: Path, frames: pd.DataFrame, comparison: pd.DataFrame) -> None:
    scorers = (_HEAD, _BASELINE)
    ranks = frames.groupby("series")[list(scorers)].rank(method="min", ascending=False).astype(int)
    shown = frames.assign(ranks=ranks.to_dict("records"), is_sound=frames["fault"] == _SOUND)
    series = {name: group.to_dict("records") for name, group in shown.groupby("series", sort=False)}
    write_page(path, "demo.html", series=series, accuracy=comparison["accuracy"].to_dict())
