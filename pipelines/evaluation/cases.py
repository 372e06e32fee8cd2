"""The case study: the test series that a run ranks best and worst, with thumbnails (SPS-MVG's Fig. 4)."""

import io
import math
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines.evaluation.figures import data_uri
from photoviews.pipelines.features import fill_store
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.series import true_strengths

_SERIES, _FRAMES, _THUMBNAIL = 3, 6, (220, 160)


def case_study(run: Run, previews: Path, compute: Compute) -> dict[str, list[dict[str, Any]]]:
    by_series = run.outcomes.groupby("series")[["correct", "loss"]].mean().dropna()
    ranked = by_series.sort_values(["correct", "loss"], ascending=[False, True]).index
    count = min(_SERIES, math.ceil(len(ranked) / 2))
    chosen = {"Ranked best": ranked[:count], "Ranked worst": ranked[count:][::-1][:count]}

    data = run.dataset.take(run.dataset.photos["series"].isin([name for names in chosen.values() for name in names]))
    strengths = run.score(data.features(compute)).strengths(pd.factorize(data.photos["series"])[0])
    photos = data.photos.assign(strength=strengths, truth=true_strengths(data))
    photos["true_rank"] = photos.groupby("series")["truth"].rank(method="min", ascending=False).astype(int)
    shown = photos.sort_values("strength", ascending=False).groupby("series").head(_FRAMES)

    wanted = shown[[not (previews / f"{photo_id}.jpg").exists() for photo_id in shown["id"]]]
    if len(wanted):
        fill_store(data.root, wanted["path"].tolist(), [make_view("signature")], compute, previews)
    shown["thumbnail"] = [_thumbnail(previews / f"{photo_id}.jpg") for photo_id in shown["id"]]
    return {
        title: [
            {
                "name": name,
                "accuracy": by_series["correct"][name],
                "frames": shown[shown["series"] == name].to_dict("records"),
            }
            for name in names
        ]
        for title, names in chosen.items()
        if len(names)
    }


def _thumbnail(preview: Path) -> str:
    if not preview.exists():
        return ""
    content = io.BytesIO()
    with Image.open(preview) as image:
        image.thumbnail(_THUMBNAIL)
        image.save(content, "JPEG", quality=80)
    return data_uri(content.getvalue(), "image/jpeg")
