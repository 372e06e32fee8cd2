"""Editing an XMP packet while keeping every node that is not ours."""

import re
from collections.abc import Iterator

from lxml import etree

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "photoviews": "urn:photoviews:xmp:1/",
}
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>""".encode()
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

for _prefix, _uri in NAMESPACES.items():
    etree.register_namespace(_prefix, _uri)


class NotXmpError(Exception):
    pass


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

    def get(self, name: str) -> str | None:
        for description in self._descriptions:
            value = description.get(_tag(name), description.findtext(_tag(name)))
            if value is not None:
                return str(value).strip()
        return None

    def set(self, name: str, value: str | None) -> None:
        """Where the property already is. None removes it."""
        for element in self._elements(name):
            if value is None:
                element.getparent().remove(element)
            else:
                element.text = value
        holders = [description for description in self._descriptions if _tag(name) in description.attrib]
        if not holders and self.get(name) is None:
            holders = self._descriptions[:1]
        for description in holders:
            if value is None:
                description.attrib.pop(_tag(name), None)
            else:
                description.set(_tag(name), value)

    def items(self, name: str) -> list[str]:
        return [item.text or "" for element in self._elements(name) for item in element.iter(_tag("rdf:li"))]

    def add_item(self, name: str, text: str) -> bool:
        """Whether the item was new."""
        if text in self.items(name):
            return False
        element = next(self._elements(name), None)
        container = None if element is None else element.find("*")
        if container is None:
            plain = self.get(name)  # some writers give a single keyword as a plain value
            self.set(name, None)
            element = etree.SubElement(self._descriptions[0], _tag(name))
            container = etree.SubElement(element, _tag("rdf:Seq" if name == "digiKam:TagsList" else "rdf:Bag"))
            if plain:
                etree.SubElement(container, _tag("rdf:li")).text = plain
                return self.add_item(name, text)
        etree.SubElement(container, _tag("rdf:li")).text = text
        return True

    def remove_item(self, name: str, text: str) -> None:
        for element in self._elements(name):
            for item in [item for item in element.iter(_tag("rdf:li")) if item.text == text]:
                item.getparent().remove(item)

    def _elements(self, name: str) -> Iterator[etree._Element]:
        return iter([element for description in self._descriptions for element in description.findall(_tag(name))])
