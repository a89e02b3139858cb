"""XML from users, parsed without expanding entities."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder

from defusedxml import ElementTree

from workbench.files import check_document_size, reading


def parse_xml(path: Path, *, keep_comments: bool = False) -> Element:
    check_document_size(path)
    with reading(path, "XML"):
        parser = ElementTree.XMLParser(target=TreeBuilder(insert_comments=keep_comments))
        return ElementTree.parse(path, parser).getroot()
