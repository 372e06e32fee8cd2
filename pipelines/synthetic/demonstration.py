"""`demo`: the main job from end to end, on series made from the photos that scikit-image bundles."""

import itertools
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from skimage import color, data

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import write_whole
from photoviews.pipelines.commands.extract import extract
from photoviews.pipelines.evaluation.evaluate import evaluate
from photoviews.pipelines.evaluation.reporting import report
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import RUN_FILE, claim_folder, write_csv
from photoviews.pipelines.synthetic.faults import Scene
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.training.trainer import train

log = logging.getLogger(__name__)

_BUNDLED = ("astronaut", "coffee", "chelsea", "rocket", "hubble_deep_field", "immunohistochemistry", "camera", "coins")
_BUNDLED_TEXTURES = ("brick", "grass", "gravel", "moon")
_FAULTS = ("defocus", "shake", "noise", "dark")
_SERIES_PER_PHOTO = 4


def demo(out: str | Path = "photoviews-demo", *, compute: Compute = HERE) -> pd.DataFrame:
    """Extracts, trains, evaluates and reports. Returns the evaluation, which is of made faults."""
    folder = claim_folder(out, "demo")
    table = make_series(folder)
    counts = extract(table, preset("series")[1], compute=compute).counts
    log.info("Views of %(photos)d made photos: %(computed)d computed, %(cached)d cached.", counts)
    names = (folder / f"run-{number}" for number in itertools.count(1))
    run = train("series", table, next(name for name in names if not (name / RUN_FILE).exists()), compute=compute)
    report([run], folder / "report", compute=compute)
    log.info("The run is in %s. Open %s to see its report.", run.folder, folder / "report" / "index.html")
    return evaluate(run, compute=compute)


def make_series(folder: Path) -> Path:
    """Each series is a crop shot three times: well, with a mild fault, and with a severe one."""
    generator, rows = np.random.default_rng(0), []
    (folder / "photos").mkdir(exist_ok=True)
    for name, number in itertools.product(_BUNDLED + _BUNDLED_TEXTURES, range(_SERIES_PER_PHOTO)):
        pixels = getattr(data, name)()
        height, width = (3 * side // 4 for side in pixels.shape[:2])
        top, left = generator.integers(height // 3), generator.integers(width // 3)
        crop = pixels[top : top + height, left : left + width]
        scene = Scene.of(crop if crop.ndim == 3 else color.gray2rgb(crop), generator)
        for score, fault, severity in ((2, None, 0), (1, _FAULTS[number], 0.3), (0, _FAULTS[number], 0.9)):
            path = f"photos/{name}-{number}-{score}.jpg"
            write_whole(folder / path, scene.shoot(generator, fault, severity))
            rows.append({"path": path, "series": f"{name}-{number}", "score": score, "group": name})
    write_csv(pd.DataFrame(rows), folder / "scores.csv")
    return folder / "scores.csv"
