"""Putting our marks into a packet, so that it hides nothing of a person's.

Apps let a sidecar replace what the photo itself says, and one sidecar replace the other. So a packet is first
given what the photo's other packets hold.
"""

from dataclasses import dataclass, field

from photoviews.pipelines.export.apps import Flags
from photoviews.pipelines.metadata import keywords
from photoviews.pipelines.metadata.marks import (
    FLAGS,
    KEEP_NOTE,
    NO_CHOICE,
    RATING,
    STARS_NOTE,
    Choice,
    is_persons,
    note_of,
    noted_review,
    set_in_app,
)
from photoviews.pipelines.metadata.xmp import Packet

_COMPLETE_NOTE = "photoviews:Complete"  # the packet has been given what the others held
_LISTS_NOTE = "photoviews:Lists"  # keyword lists that we began, which a person's app may not keep up
_NOT_COPIED = (
    "darktable:",  # it would apply the history once more to a photo that it exported
    *("xmpNote:", "photoshop:SidecarForExtension", "photoshop:EmbeddedXMPDigest"),  # true only of their own packet
    *("photoviews:", RATING, *FLAGS, *keywords.LISTS),  # carried over one by one
)


@dataclass(frozen=True)
class Marks:
    topic: str  # the parent of the keyword: Pick or Style
    keyword: str | None
    rating: int | None = None
    flags: Flags = field(default_factory=dict)
    review: str | None = None  # its id
    decided: Choice = NO_CHOICE  # by a person, in that review
    overrules_app: bool = False  # they decided with the app's marks before their eyes


def mark(packet: Packet, others: list[Packet], marks: Marks, is_new: bool = False) -> list[str]:
    """Gives the kinds of mark, `rating` and `flag`, where a person's differs from ours and stays."""
    is_ours = packet.uses("photoviews")
    incomplete = is_new or (is_ours and not (packet.saved_by_an_app and packet.get(_COMPLETE_NOTE)))
    if incomplete:
        for other in others:
            is_developed = other.get("crs:AlreadyApplied") == "True"  # so Adobe's settings, too, would apply twice
            packet.fill_from(other, leave=(*_NOT_COPIED, "crs:") if is_developed else _NOT_COPIED)
    _carry_marks(packet, others)
    if incomplete or marks.keyword:
        _carry_keywords(packet, others, incomplete)
        packet.set(_COMPLETE_NOTE, "True")
    keywords.set_our_keyword(packet, marks.topic, marks.keyword)
    return _set_verdict(packet, marks)


def _carry_marks(packet: Packet, others: list[Packet]) -> None:
    """They are noted as ours, so that they follow a later change where the person made them."""
    reviewed = any(noted_review(packet, note) for note in (KEEP_NOTE, STARS_NOTE))
    for name in (RATING, *FLAGS):
        source = next((other for other in others if _holds_persons(other, name)), None)
        if source and not reviewed and not is_persons(packet, name):
            _write(packet, {name: source.get(name)})
            if name == RATING and (stars := set_in_app(source).stars):
                packet.set(STARS_NOTE, str(stars))


def _holds_persons(packet: Packet, name: str) -> bool:
    decided = noted_review(packet, STARS_NOTE if name == RATING else KEEP_NOTE)
    return bool(packet.get(name) and (decided or is_persons(packet, name)))


def _carry_keywords(packet: Packet, others: list[Packet], incomplete: bool) -> None:
    everything = keywords.persons_keywords([packet, *others])
    for name in keywords.LISTS:
        if not keywords.persons_keywords([packet], only=name) and (incomplete or not packet.items(name)):
            packet.add_item(_LISTS_NOTE, name)
        if incomplete or not packet.items(name):
            keywords.add_keywords(packet, name, everything)
        elif name in packet.items(_LISTS_NOTE):
            keywords.add_keywords(packet, name, keywords.persons_keywords([packet], only=keywords.FLAT_LIST))


def _set_verdict(packet: Packet, marks: Marks) -> list[str]:
    if marks.rating is None:
        return []
    # A decision overrules the app only when it is first written: a change after that is the later word.
    new_keep = _note_decision(packet, KEEP_NOTE, marks.decided.keep, marks.review) and marks.overrules_app
    new_stars = _note_decision(packet, STARS_NOTE, marks.decided.stars, marks.review) and marks.overrules_app
    has_stars = set_in_app(packet).stars is not None
    groups: dict[str, tuple[Flags, bool]] = {
        "rating": ({RATING: str(marks.rating)}, new_stars or (new_keep and not has_stars)),
        "flag": (marks.flags, new_keep),
    }
    left = []
    for kind, (values, overrules) in groups.items():
        if overrules or not any(is_persons(packet, name) for name in values):
            _write(packet, values)
        elif any(is_persons(packet, name) and packet.get(name) != value for name, value in values.items()):
            left.append(kind)
    return left


def _note_decision(packet: Packet, note: str, value: bool | int | None, review: str | None) -> bool:
    """Whether the decision is new to the packet."""
    if value is None:
        if noted_review(packet, note) == review:
            packet.set(note, None)
        return False
    is_new = packet.get(note) != f"{value} {review}"
    packet.set(note, f"{value} {review}")
    return is_new


def _write(packet: Packet, values: Flags) -> None:
    for name, value in values.items():
        packet.set(name, value)
        packet.set(note_of(name), value)
