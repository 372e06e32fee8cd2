"""Keywords, which apps keep in several lists. An app reads only the first of its lists that is not empty."""

from collections.abc import Iterable

from photoviews.pipelines.metadata.xmp import Packet, as_xml_text

Keyword = tuple[str, ...]  # its levels, such as ("Places", "Paris")

FLAT_LIST = "dc:subject"
# With the separator between a keyword's levels.
LISTS = {FLAT_LIST: None, "lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}
_OTHER_APPS_LISTS = {"mediapro:CatalogSets": "|", "MicrosoftPhoto:LastKeywordXMP": "/"}
_TOPICS = ("Pick", "Style")


def persons_keywords(packets: Iterable[Packet], only: str | None = None) -> list[Keyword]:
    """From every list, or `only` from one."""
    found: dict[str, Keyword] = {}
    for packet in packets:
        ours = {entry for topic in _TOPICS for entry in packet.items(_note(topic))}
        for name, separator in (LISTS | _OTHER_APPS_LISTS).items():
            for text in packet.items(name) if only in (None, name) else ():
                keyword = tuple(text.split(separator)) if separator else (text,)
                # An app that has read our keyword may write it into its own list, and its parent into the flat one.
                is_ours = {f"{name} {text}", f"lr:hierarchicalSubject {'|'.join(keyword)}"} & ours
                if not is_ours and not (text in _TOPICS and packet.items(_note(text))):
                    found.setdefault("/".join(keyword).replace("|", "/"), keyword)  # so AC/DC stays one word
    return list(found.values())


def add_keywords(packet: Packet, name: str, keywords: list[Keyword]) -> None:
    """In a list with levels, a plain keyword that is a level of another one is not repeated."""
    separator = LISTS[name]
    if separator is None:
        texts = [keyword[-1] for keyword in keywords]
    else:
        held = [text.split(separator) for text in packet.items(name)] + [*map(list, persons_keywords([packet]))]
        levels = {level for keyword in [*keywords, *held] if len(keyword) > 1 for level in keyword}
        texts = [separator.join(keyword) for keyword in keywords if len(keyword) > 1 or keyword[0] not in levels]
    for text in filter(None, texts):
        packet.add_item(name, text)


def set_our_keyword(packet: Packet, topic: str, keyword: str | None) -> None:
    """Replaces the last one that we wrote under this topic. One that a person removed stays out."""
    note, word = _note(topic), " ".join(as_xml_text(keyword or "").split())
    wanted = {
        f"{name} {word if separator is None else topic + separator + word.replace(separator, ' ')}"
        for name, separator in LISTS.items()
        if word
    }
    for entry in set(packet.items(note)) - wanted:
        packet.remove_item(note, entry)
        name, _, text = entry.partition(" ")
        if name in LISTS:
            packet.remove_item(name, text)
    for entry in sorted(wanted - set(packet.items(note))):
        if packet.add_item(*entry.split(" ", 1)):
            packet.add_item(note, entry)


def _note(topic: str) -> str:
    return f"photoviews:{topic}Keywords"
