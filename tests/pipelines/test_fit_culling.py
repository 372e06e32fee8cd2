import shutil

import pandas as pd
import pytest
from helpers import DATA, needs_data

from photoviews.pipelines import PhotoviewsError
from photoviews.pipelines.culling.fitted import Fitted
from photoviews.pipelines.culling.likeness import MEASURES
from photoviews.pipelines.synthetic.culling import fit_culling


@needs_data
def test_a_small_sample_gives_much_what_ships(tmp_path):
    rated = pd.read_csv(DATA / "rated" / "scores.csv").groupby("series").head(3)[:39]
    counts = {"singles": 2, "faces/closed": 1, "faces/smiling": 4, "faces/neutral": 4, "faces/portraits": 8}
    samples = [path for folder, count in counts.items() for path in sorted((DATA / folder).iterdir())[:count]]
    for path in [*samples, *(DATA / "rated" / name for name in rated["path"])]:
        (copy := tmp_path / "data" / path.relative_to(DATA)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    rated.to_csv(tmp_path / "data" / "rated" / "scores.csv", index=False)

    fitted, shipped = Fitted.load(fit_culling(tmp_path / "data", tmp_path / "out")), Fitted.load()
    weights = dict(zip(MEASURES, fitted.likeness.weights, strict=False))
    assert weights["near"] > 0 and weights["steadied_cosine"] > 0 and weights["closeness"] > 0
    assert fitted.faces.shut == pytest.approx(shipped.faces.shut, abs=0.1)
    assert fitted.faces.likely_head < fitted.faces.same_head <= shipped.faces.same_head


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(PhotoviewsError, match=r"has no rated/scores\.csv"):
        fit_culling(tmp_path, tmp_path / "out")
