"""From the styles that a user names or shows, and each photo's confidence in them, to a table of tags."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.catalog import parse_views
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS
from photoviews.pipelines.datasets.album import unit_rows
from photoviews.pipelines.tagging.names import photozilla_styles, style_key
from photoviews.pipelines.tagging.styles import THRESHOLD, Styles

NONE = "none"
_RUNNERS_UP = 2


def choose_styles(styles: str | Sequence[str] | None, examples: str | Path | None, compute: Compute) -> Styles:
    listed = [name.strip() for name in (styles.split(",") if isinstance(styles, str) else styles or ()) if name.strip()]
    if styles is not None and not listed:
        raise PhotoviewsError("--styles names no style. Give some, as in --styles macro,night.")
    if examples is None:
        return Styles.named(list({style_key(name): name for name in listed}.values()) or photozilla_styles())

    from photoviews.pipelines.datasets.dataset import read_classes

    (clip, capture), shown = parse_views(["clip", "capture"]), read_classes(examples)
    usable = shown.identified([clip, capture], compute)
    if lost := set(shown.photos["label"]) - set(usable.photos["label"]):
        raise PhotoviewsError(f"The style '{min(lost)}' has no readable example in {examples}. Add one.")
    names = {style_key(name): name for name in [*listed, *sorted(usable.photos["label"].unique())]}
    labels = pd.Index(list(names)).get_indexer(usable.photos["label"].map(style_key))
    features = usable.features(compute)
    aspects = features.read(capture)[:, CAPTURE_COLUMNS.index("aspect")]
    return Styles.named(list(names.values())).taught(unit_rows(features.read(clip)), aspects, labels)


def rank_styles(
    names: list[str], confidence: np.ndarray, threshold: float = THRESHOLD, least_chance: float = 0
) -> pd.DataFrame:
    """From `confidence` (photos, styles): `style` and `confidence`, then the runners-up.

    The style is `none` if the best is under `threshold`, or all together are under `least_chance`. The runners-up
    are then the likeliest styles.
    """
    order = np.argsort(-confidence, axis=1, kind="stable")[:, : 1 + _RUNNERS_UP]
    styles, values = np.array(names, object)[order], np.take_along_axis(confidence, order, axis=1).astype(float)
    none = (values[:, 0] < threshold) | (confidence.sum(axis=1) < least_chance)
    styles[none] = np.c_[np.full(none.sum(), NONE, object), styles[none, :-1]]
    values[none] = np.c_[1 - values[none, 0], values[none, :-1]]
    columns: dict[str, np.ndarray] = {}
    for place, ending in enumerate(["", "_2", "_3"][: order.shape[1]]):
        columns |= {f"style{ending}": styles[:, place], f"confidence{ending}": values[:, place].round(3)}
    return pd.DataFrame(columns)
