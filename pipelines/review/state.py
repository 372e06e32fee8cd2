"""A review in progress. The files in the folder are the truth, so tabs, a rerun and a text editor can all take part."""

import logging
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines.commands.apply import publish, settled
from photoviews.pipelines.datasets.decisions import DECISIONS_FILE, Decisions, decisions_lock
from photoviews.pipelines.datasets.shoot import SHOOT_FILE, Shoot, stamp_of
from photoviews.pipelines.export.sheets import photo_keys, picks_data, verdict_columns

log = logging.getLogger(__name__)

Json = dict[str, Any]

_PUBLISH_AFTER = 0.5  # seconds without a decision; picks.csv and the sheet are too large to write at each key
_PHOTOS_AT_ONCE = 50  # read between two turns of the page's requests


class Review:
    shoot: Shoot
    _decisions: Decisions

    def __init__(self, folder: str | Path) -> None:
        self._lock, self._version, self._closed = threading.RLock(), 0, False
        self._timer: threading.Timer | None = None
        self._load(Shoot.load(folder))

    def page_data(self) -> Json:
        with self._lock:
            self._follow_files()
            return picks_data(self.shoot, self._verdicts) | self._position()

    def updates(self, since: int) -> Json:
        """The verdicts that have changed after a version."""
        with self._lock:
            self._follow_files()
            changed = self._verdicts[self._changed_at > since].assign(key=self._keys[self._changed_at > since])
            return self._position() | {"photos": changed.to_dict("records")}

    def decide(self, changes: list[Json]) -> None:
        """Each has a photo's `key` and the fields that change. All are on the disk when this returns, or none is."""
        with self._lock, decisions_lock(self.shoot.folder):
            self._follow_files()
            changes = [change for change in changes if change["key"] in self._photo_of]  # a rerun may have lost some
            photos = [self._photo_of[change["key"]] for change in changes]
            decisions = replace(self._decisions, by_photo=dict(self._decisions.by_photo))
            decisions.read_apps(set(photos))
            for photo, change in zip(photos, changes, strict=True):
                decisions.change(photo, **{name: value for name, value in change.items() if name != "key"})
            decisions.write()
            self._decisions, self._decisions_stamp = decisions, self._stamp(DECISIONS_FILE)
            self._settle(touched=photos)

    def follow_apps(self) -> None:
        """Catches up with the stars and flags that were set in an app, without holding up the page."""
        threading.Thread(target=self._read_apps, args=[self.shoot], daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._publish()

    def _position(self) -> Json:
        return {"version": self._version, "edition": self._shoot_stamp}

    def _stamp(self, name: str) -> str | None:
        path = self.shoot.folder / name
        return stamp_of(path) if path.exists() else None

    def _load(self, shoot: Shoot) -> None:
        decisions = Decisions.read_and_renew(shoot)
        self.shoot, self._decisions = shoot, decisions
        self._shoot_stamp, self._decisions_stamp = self._stamp(SHOOT_FILE), self._stamp(DECISIONS_FILE)
        self._keys = photo_keys(shoot)
        self._photo_of: dict[str, int] = dict(zip(self._keys, self._keys.index, strict=True))
        self._verdicts = verdict_columns(decisions, settled(decisions))
        self._changed_at = pd.Series(self._version, shoot.photos.index)
        self._publish_soon()
        self.follow_apps()

    def _follow_files(self) -> None:
        if self._stamp(SHOOT_FILE) != self._shoot_stamp:
            self._load(Shoot.load(self.shoot.folder))
        elif (stamp := self._stamp(DECISIONS_FILE)) != self._decisions_stamp:
            self._decisions = replace(Decisions.read(self.shoot), in_apps=self._decisions.in_apps)
            self._decisions_stamp = stamp
            self._settle()

    def _read_apps(self, shoot: Shoot) -> None:
        photos = shoot.photos.index
        for start in range(0, len(photos), _PHOTOS_AT_ONCE):
            found = shoot.sources.choices(photos[start : start + _PHOTOS_AT_ONCE], shoot.review)
            with self._lock:
                if self._closed or shoot is not self.shoot or not shoot.root.is_dir():
                    return
                if changed := [photo for photo, choice in found.items() if choice != self._decisions.in_app(photo)]:
                    self._decisions.read_apps(changed)
                    self._settle()

    def _settle(self, touched: list[int] | None = None) -> None:
        verdicts = verdict_columns(self._decisions, settled(self._decisions))
        self._version += 1
        self._changed_at[(verdicts != self._verdicts).any(axis=1) | verdicts.index.isin(touched or [])] = self._version
        self._verdicts = verdicts
        self._publish_soon()

    def _publish_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_PUBLISH_AFTER, self._publish)
        self._timer.daemon = True
        self._timer.start()

    def _publish(self) -> None:
        with self._lock:
            if self._timer is None:
                return
            self._timer.cancel()
            self._timer = None
            try:
                if self._stamp(SHOOT_FILE) == self._shoot_stamp:  # otherwise a rerun has written newer picks
                    publish(self._decisions)
            except (OSError, PhotoviewsError) as error:
                log.warning("Your decisions are saved, but picks.csv is not up to date: %s", error)
