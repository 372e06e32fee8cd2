"""The photo apps, and the marks by which each shows a verdict."""

import math
from dataclasses import dataclass, field

from photoviews.featurestore.errors import unknown
from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.pipelines.metadata.marks import LEAST_STARS_TO_KEEP, REJECTED, STARS

Flags = dict[str, str | None]  # XMP properties and their values


@dataclass(frozen=True)
class App:
    name: str
    keeps_suffix: bool  # IMG.CR2.xmp, not IMG.xmp
    flags: dict[str, Flags] = field(default_factory=dict)  # by verdict
    rejects_by_rating: bool = False

    def reads_sidecar_of(self, path: str) -> bool:
        return self.name != "lightroom" or suffix(path) in RAW_SUFFIXES - {".dng"}

    def rating(self, keep: bool, score: float, persons_stars: int | None) -> int:
        """A keeper gets a star for each fifth of the score, and always more than a reject."""
        if not keep:
            return REJECTED if self.rejects_by_rating else persons_stars or STARS[0]
        return persons_stars or max(LEAST_STARS_TO_KEEP, math.ceil(len(STARS) * score))


_LIGHTROOM_FLAGS: dict[str, Flags] = {
    "keep": {"xmpDM:pick": "1", "xmpDM:good": "True"},
    "review": {"xmpDM:pick": "0", "xmpDM:good": None},
    "reject": {"xmpDM:pick": "-1", "xmpDM:good": "False"},
}
_DIGIKAM_FLAGS: dict[str, Flags] = {
    "keep": {"digiKam:PickLabel": "3"},
    "review": {"digiKam:PickLabel": "2"},
    "reject": {"digiKam:PickLabel": "1"},
}
APPS = {
    app.name: app
    for app in (
        App("lightroom", keeps_suffix=False, flags=_LIGHTROOM_FLAGS),
        App("captureone", keeps_suffix=False),
        App("darktable", keeps_suffix=True, rejects_by_rating=True),
        App("digikam", keeps_suffix=True, flags=_DIGIKAM_FLAGS),
        App("immich", keeps_suffix=True),
    )
}


def find_app(name: str) -> App:
    if name.lower() not in APPS:
        raise unknown("app", name, APPS)
    return APPS[name.lower()]
