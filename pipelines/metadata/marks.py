"""Telling a person's stars and flags from ours.

Beside each property that we write stands a note of its value, in our own namespace. A value that differs from its
note, or has none, is a person's. What a person decided in a review is written like our own marks, so that the same
review can take it back. It is also noted as `Keep` or `Stars` with the review's id, and so counts as a person's
everywhere else.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from photoviews.pipelines.metadata.xmp import Packet

RATING, REJECTED = "xmp:Rating", -1
FLAGS = {
    "xmpDM:pick": {"1": True, "-1": False},
    "xmpDM:good": {"true": True, "false": False},
    "digiKam:PickLabel": {"3": True, "1": False},
}
KEEP_NOTE, STARS_NOTE = "photoviews:Keep", "photoviews:Stars"
STARS = range(1, 6)
LEAST_STARS_TO_KEEP = 2  # one star means a keeper to some photographers and a reject to others

_UNSET = (None, "", "0", "0.0")


@dataclass(frozen=True)
class Choice:
    """What a person said of a photo. None is no opinion."""

    keep: bool | None = None
    stars: int | None = None

    @property
    def verdict(self) -> bool | None:
        if self.keep is None and (self.stars or 0) >= LEAST_STARS_TO_KEEP:
            return True
        return self.keep

    def over(self, other: Choice) -> Choice:
        """This choice, and the other one where this says nothing."""
        return Choice(other.keep if self.verdict is None else self.keep, self.stars or other.stars)

    def without(self, other: Choice) -> Choice:
        """The parts in which it differs from the other one."""
        return Choice(None if self.keep == other.keep else self.keep, None if self.stars == other.stars else self.stars)


NO_CHOICE = Choice()


def note_of(name: str) -> str:
    return f"photoviews:{name.partition(':')[2]}"


def noted_review(packet: Packet, note: str) -> str:
    """The review that wrote `Keep` or `Stars`. There is none for stars that were carried over from elsewhere."""
    return (packet.get(note) or "").partition(" ")[2]


def is_persons(packet: Packet, name: str) -> bool:
    """Whether a person set this rating or flag, or took ours away."""
    value, written = packet.get(name), packet.get(note_of(name))
    if name == RATING and _number(value) == 1 and packet.get("darktable:xmp_version") is not None:
        return False  # darktable gives that to every photo that it imports, and writes it over ours
    if written in _UNSET:
        return value not in _UNSET
    return (value or "").lower() != (written or "").lower()


def persons_choice(packets: Iterable[Packet], review: str | None = None) -> Choice:
    """From a photo's packets, of which an earlier one wins. What the given `review` wrote there is left out."""
    in_app = noted = NO_CHOICE
    for packet in packets:
        if not packet.is_empty:  # as most are
            in_app, noted = in_app.over(set_in_app(packet)), noted.over(_noted(packet, review))
    return in_app.over(noted)


def set_in_app(packet: Packet) -> Choice:
    flags = (_flag(packet, name) for name in FLAGS if is_persons(packet, name))
    by_flag = Choice(next((flag for flag in flags if flag is not None), None))
    return by_flag.over(_by_rating(packet)) if is_persons(packet, RATING) else by_flag


def _flag(packet: Packet, name: str) -> bool | None:
    flag, ours = (FLAGS[name].get((packet.get(key) or "").lower()) for key in (name, note_of(name)))
    took_our_reject_away = flag is None and ours is False
    return True if took_our_reject_away else flag


def _by_rating(packet: Packet) -> Choice:
    rating, ours = _number(packet.get(RATING)), _number(packet.get(note_of(RATING)))
    stars = rating if rating in STARS else None
    lowered_to_our_reject = rating == 1 and ours > 1
    if rating == REJECTED or lowered_to_our_reject:
        return Choice(False, stars)
    return Choice(True if ours == REJECTED else None, stars)


def _noted(packet: Packet, review: str | None) -> Choice:
    def value(note: str, shown_in: Iterable[str]) -> str:
        changed_since = any(is_persons(packet, name) for name in shown_in)
        ignored = changed_since or noted_review(packet, note) == review
        return "" if ignored else (packet.get(note) or "").partition(" ")[0]

    stars = _number(value(STARS_NOTE, [RATING]))
    return Choice({"True": True, "False": False}.get(value(KEEP_NOTE, FLAGS)), stars if stars in STARS else None)


def _number(value: str | None) -> int:
    try:
        return round(float(value or 0))
    except ValueError, OverflowError:
        return 0
