"""ELAN: new files, and new tiers in existing ones."""

import datetime
import itertools
import mimetypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import regex

from workbench.recognition.transcript import Transcript
from workbench.recognition.writers.tiers import Interval, tier_name, tiers_of

TIER_TYPE = "model-labelled"
SCHEMA = {
    "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
}
NOT_XML = regex.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def eaf(transcript: Transcript, folder: Path) -> str:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", SCHEMA, AUTHOR="asr-workbench", DATE=now, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if transcript.path:
        media = Path(transcript.path).resolve()
        kind = "audio/x-wav" if media.suffix.lower() == ".wav" else mimetypes.guess_type(media)[0] or "unknown"
        relative = "./" + Path(os.path.relpath(media, folder.resolve())).as_posix()
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=media.as_uri(), MIME_TYPE=kind, RELATIVE_MEDIA_URL=relative)
    SubElement(root, "TIME_ORDER")
    for (speaker, level), intervals in tiers_of(transcript).items():
        add_tier(root, tier_name(speaker, level), speaker, intervals)
    ElementTree.indent(root)
    return to_text(root)


def add_tier(root: Element, name: str, speaker: str, intervals: Sequence[Interval]) -> None:
    def unused(prefix: str, attribute: str) -> Iterator[str]:
        numbers = (regex.sub(r"\D", "", element.get(attribute, "")) for element in root.iter())
        return (f"{prefix}{number}" for number in itertools.count(1 + max(map(int, filter(None, numbers)), default=0)))

    taken = {tier.get("TIER_ID") for tier in root.iter("TIER")}
    name = next(option for number in itertools.count(1) if (option := name + f" {number}" * (number > 1)) not in taken)
    tier = Element("TIER", {"PARTICIPANT": speaker} if speaker else {}, LINGUISTIC_TYPE_REF=TIER_TYPE, TIER_ID=name)
    order, slots, annotations = (
        next(root.iter("TIME_ORDER")),
        unused("ts", "TIME_SLOT_ID"),
        unused("a", "ANNOTATION_ID"),
    )
    for (start, end, text), identifier in zip(intervals, annotations, strict=False):
        first, second = (
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=next(slots), TIME_VALUE=str(time)) for time in (start, end)
        )
        references = {"TIME_SLOT_REF1": first.attrib["TIME_SLOT_ID"], "TIME_SLOT_REF2": second.attrib["TIME_SLOT_ID"]}
        annotation = SubElement(
            SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", references, ANNOTATION_ID=identifier
        )
        SubElement(annotation, "ANNOTATION_VALUE").text = NOT_XML.sub("", text)
        # ELAN numbers its next annotation from this.
        for last_used in root.iterfind("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']"):
            last_used.text = identifier[1:]
    # The schema wants all tiers, then all their types.
    position = 1 + max(index for index, child in enumerate(root) if child.tag in ("TIME_ORDER", "TIER"))
    root.insert(position, tier)
    if root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{TIER_TYPE}']") is None:
        kind = Element(
            "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=TIER_TYPE, TIME_ALIGNABLE="true"
        )
        root.insert(position + 1, kind)


def to_text(root: Element) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
