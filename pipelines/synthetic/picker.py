"""`fit picker`: a series run trained on made faults, from any folder of good photos."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.backbones.text import embed_texts
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.photo import scale_to
from photoviews.featurestore.views.catalog import parse_views
from photoviews.pipelines.datasets.album import unit_rows
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.splits import with_units
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.synthetic.faults import FAULTS, Scene
from photoviews.pipelines.synthetic.sources import good_photos
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.training.jobs import Job, Recipe

VIEWS = ("clip", "color", "focus")
MOST_PHOTOS = 1000
TAKES = ("plain", "either depth", "bokeh", "tripod", "tripod")

_SETTINGS = {"reduce": 64, "epochs": 40, "patience": 20, "learning_rate": 3e-3, "validation": 0.12, "test": 0.12}
_GOOD = ("a good photo", "a beautiful, well-composed photo", "a professional photograph")
_BAD = ("a bad photo", "an ugly, badly composed photo", "an accidental snapshot")
_TASTE_SCALE = 60.0  # from a difference in CLIP's cosines to a logit


def fit_picker(dataset: str | Path, out: str | Path, *, seed: int = 0, compute: Compute = HERE) -> Run:
    """The made frames are not kept, so the run lists no photos and cannot be fine-tuned."""
    check_folder(out, "run")
    views, generator, folder = parse_views(VIEWS), np.random.default_rng(seed), claim_folder(out, "run")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        frames = [
            frame | {"group": str(number)}
            for number, photo in enumerate(good_photos(dataset, MOST_PHOTOS, seed))
            for index, take in enumerate(TAKES)
            for frame in _shoot_series(photo.pixels, take, Path(scratch), f"{number}-{index}", generator)
        ]
        made = Dataset(Path(scratch), pd.DataFrame(frames)).identified(views, compute)
        prompts = embed_texts([*_GOOD, *_BAD])
        direction = prompts[: len(_GOOD)].mean(axis=0) - prompts[len(_GOOD) :].mean(axis=0)
        taste = _TASTE_SCALE * unit_rows(made.features(compute).read(views[0])) @ direction
        made = with_units(replace(made, pairs=_preferences(made.photos.assign(taste=taste))))
        settings = preset("series")[0].changed(_SETTINGS | {"seed": seed})
        run = Job(made, Recipe(settings, views), compute).train()
    run.dataset = replace(run.dataset.take(np.zeros(len(run.dataset.photos), bool)), root=Path())
    run.metrics["made_test"] = run.metrics.pop("test")
    run.lineage = replace(run.lineage, ids=run.lineage.ids[:0])
    return run.save(folder)


def _shoot_series(pixels: np.ndarray, take: str, folder: Path, name: str, generator: np.random.Generator) -> list[dict]:
    if generator.random() < 0.5:
        pixels = scale_to(pixels[:, ::-1], min(max(pixels.shape), int(generator.uniform(400, 1100))))
    frames = []
    for number, (scene, fault, severity) in enumerate(
        _plan(Scene.of(np.ascontiguousarray(pixels), generator), take, generator)
    ):
        (folder / f"{name}-{number}.jpg").write_bytes(scene.shoot(generator, fault, severity))
        frames.append({"path": f"{name}-{number}.jpg", "series": name, "fault": fault or "", "severity": severity})
    return frames


def _plan(scene: Scene, take: str, generator: np.random.Generator) -> list[tuple[Scene, str | None, float]]:
    """Each frame's scene, fault and severity."""
    if take == "tripod":  # one sharp frame among those in which something moved; equal severity leaves these unpaired
        steady, severity = replace(scene, steady=True), generator.uniform(0, 0.8)
        return [(steady, None, 0), *((steady.with_passers_by(generator), "subject", severity) for _ in range(6))]
    # Two good frames, one with each fault, and a worse case of one fault.
    shallow, again = scene.with_bokeh(generator), str(generator.choice(FAULTS[:2]))
    base = shallow if take == "bokeh" else scene
    plan = [
        (base, None, 0.0),
        (scene if take == "plain" else shallow, None, 0.0),
        (base, again, generator.uniform(0.65, 1)),
    ]
    severities = {fault: generator.uniform(0, 0.4 if fault == again else 1) for fault in FAULTS}
    return plan + [(scene if fault == "subject" else base, fault, severity) for fault, severity in severities.items()]


def _preferences(photos: pd.DataFrame) -> pd.DataFrame:
    """A good frame beats a faulty one, and a fault beats a worse case of itself. Between good frames, CLIP decides."""
    pairs = []
    for _, series in photos.groupby("series"):
        for a, b in itertools.combinations(series.itertuples(), 2):
            if not a.fault and not b.fault:
                preference = 1 / (1 + np.exp(b.taste - a.taste))
            elif not a.fault or not b.fault:
                preference = float(not a.fault)
            elif a.fault == b.fault and a.severity != b.severity:
                preference = float(a.severity < b.severity)
            else:
                continue
            pairs.append(
                {"a": a.Index, "b": b.Index, "preference": preference, "gap": np.nan, "clear": preference in (0, 1)}
            )
    return pd.DataFrame(pairs)
