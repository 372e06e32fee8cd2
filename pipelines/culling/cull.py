"""From an album's views to a table of verdicts. Nothing is written."""

import pandas as pd

from photoviews.featurestore.views.base import View
from photoviews.pipelines.culling import grouping
from photoviews.pipelines.culling.sets import find_sets
from photoviews.pipelines.culling.verdicts import verdicts
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.runs.run import Run


def views_for(run: Run) -> list[View | str]:
    """The views that the album needs."""
    return [*run.views, *grouping.VIEWS, "focus"]


def cull(album: Album, run: Run, series: pd.Series | None, keep: int) -> pd.DataFrame:
    """One row a photo, indexed by its row in the album. `series` gives each path's series; otherwise they are found."""
    return verdicts(album, run.score(album.features), *_series_and_sets(album, series), keep)


def _series_and_sets(album: Album, given: pd.Series | None) -> tuple[pd.Series, pd.Series]:
    """Each photo's series, numbered in order of time unless given; and the kind of set, for photos that are in one."""
    scenes = grouping.Scenes.of(album)
    links = scenes.links()
    if given is not None:
        series = given[album.features.paths].reset_index(drop=True)
        inside = series[links["a"]].to_numpy() == series[links["b"]].to_numpy()
        return series, find_sets(links[inside], scenes.capture)["kind"]
    found, sets = grouping.find_series(scenes, links), find_sets(links, scenes.capture)
    found[sets.index] = -1 - sets["set"]
    in_order = album.capture["time"].sort_values(kind="stable").index
    return pd.Series(pd.factorize(found[in_order])[0] + 1, in_order).sort_index(), sets["kind"]
