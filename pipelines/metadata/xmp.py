"""Editing an XMP packet while keeping every node that is not ours.

Exiv2 would write the packet anew from what it understands of it, so the tree is edited with lxml instead.
"""

import copy
import re
from collections.abc import Iterator
from functools import cache

from lxml import etree

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "x": "adobe:ns:meta/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "darktable": "http://darktable.sf.net/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "photoviews": "urn:photoviews:xmp:1/",
}
_CONTAINERS = {"digiKam:TagsList": "rdf:Seq", "dc:creator": "rdf:Seq"} | dict.fromkeys(
    ("dc:title", "dc:description", "dc:rights"), "rdf:Alt"
)
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>""".encode()
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

for _prefix, _uri in NAMESPACES.items():
    etree.register_namespace(_prefix, _uri)


class NotXmpError(Exception):
    pass


@cache
def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def as_xml_text(text: str) -> str:
    return _NOT_XML.sub(" ", text)


class Packet:
    """Properties go by names such as `xmp:Rating`. One may be an attribute or an element, in any description."""

    def __init__(self, content: bytes = _EMPTY) -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)
        try:
            self._tree = etree.fromstring(content, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise NotXmpError(error.msg) from error
        rdf = next(self._tree.iter(_tag("rdf:RDF")), None)
        if rdf is None or self._tree.docinfo.doctype:
            raise NotXmpError("it is XML, but not XMP")
        self._descriptions = rdf.findall(_tag("rdf:Description")) or [
            etree.SubElement(rdf, _tag("rdf:Description"), {_tag("rdf:about"): ""})
        ]

    def to_bytes(self) -> bytes:
        return bytes(etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True)) + b"\n"

    def to_text(self) -> str:
        """Without the XML declaration, as a packet stands inside a photo."""
        return str(etree.tostring(self._tree, encoding="unicode"))

    @property
    def saved_by_an_app(self) -> bool:
        """The toolkits that apps use all sign a packet, and we do not."""
        return _tag("x:xmptk") in self._tree.getroot().attrib

    def uses(self, prefix: str) -> bool:
        return any(tag.startswith(_tag(f"{prefix}:")) for tag in self._tags())

    @property
    def is_empty(self) -> bool:
        return all(tag == _tag("rdf:about") for tag in self._tags())

    def get(self, name: str) -> str | None:
        for description in self._descriptions:
            value = description.get(_tag(name), description.findtext(_tag(name)))
            if value is not None:
                return str(value).strip()
        return None

    def set(self, name: str, value: str | None) -> None:
        """Where the property already is. None removes it."""
        if value is None:
            self._remove(_tag(name))
        elif self.get(name) is None:
            self._descriptions[0].set(_tag(name), value)
        else:
            for element in self._elements(_tag(name)):
                element.text = value
            for description in self._descriptions:
                if _tag(name) in description.attrib:
                    description.set(_tag(name), value)

    def items(self, name: str) -> list[str]:
        """Some writers give a single item as a plain value."""
        listed = [item.text or "" for element in self._elements(_tag(name)) for item in element.iter(_tag("rdf:li"))]
        return [text for text in listed or [self.get(name)] if text]

    def add_item(self, name: str, text: str) -> bool:
        """Whether the item was new."""
        held = self.items(name)
        if text in held:
            return False
        element = next(iter(self._elements(_tag(name))), None)
        container, texts = None if element is None else element.find("*"), [text]
        if container is None:
            self._remove(_tag(name))
            element = etree.SubElement(self._descriptions[0], _tag(name))
            container, texts = etree.SubElement(element, _tag(_CONTAINERS.get(name, "rdf:Bag"))), [*held, text]
        attributes = {_LANGUAGE: "x-default"} if container.tag == _tag("rdf:Alt") else {}
        for item in texts:
            etree.SubElement(container, _tag("rdf:li"), attributes).text = item
        return True

    def remove_item(self, name: str, text: str) -> None:
        """An empty list goes too, since some apps would read it in place of a full one."""
        for element in self._elements(_tag(name)):
            for item in [item for item in element.iter(_tag("rdf:li")) if item.text == text]:
                item.getparent().remove(item)
        if self.items(name) in ([], [text]):
            self._remove(_tag(name))

    def fill_from(self, other: Packet, leave: tuple[str, ...]) -> None:
        """Copies the properties that this packet lacks, but for those to `leave`. `crs:` leaves a whole namespace."""
        held, target = {*self._tags()}, self._descriptions[0]
        left, namespaces = {*map(_tag, leave)}, tuple(_tag(name) for name in (*leave, "rdf:") if name.endswith(":"))
        for description in other._descriptions:
            wanted = {tag for tag in _tags_of(description) if not tag.startswith(namespaces)} - left - held
            for tag, value in description.attrib.items():
                if tag in wanted:  # as an element, which can bring its prefix along: Exiv2 finds a property by it
                    prefixes = {key: uri for key, uri in description.nsmap.items() if tag.startswith(f"{{{uri}}}")}
                    etree.SubElement(target, tag, nsmap=prefixes).text = value
            target.extend(copy.deepcopy(element) for element in description if element.tag in wanted)
            held |= wanted

    def _tags(self) -> Iterator[str]:
        return (tag for description in self._descriptions for tag in _tags_of(description))

    def _elements(self, tag: str) -> list[etree._Element]:
        return [element for description in self._descriptions for element in description.findall(tag)]

    def _remove(self, tag: str) -> None:
        for element in self._elements(tag):
            element.getparent().remove(element)
        for description in self._descriptions:
            description.attrib.pop(tag, None)


def _tags_of(description: etree._Element) -> list[str]:
    return [*description.attrib, *(element.tag for element in description.iterchildren(etree.Element))]
