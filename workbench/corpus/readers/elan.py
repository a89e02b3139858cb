"""ELAN annotation files."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.tiers import Annotation, Document, Tier, read_documents
from workbench.corpus.utterance import Utterance
from workbench.corpus.xml import parse_xml
from workbench.errors import WorkbenchError
from workbench.files import reading


def find(folder: CorpusFolder) -> list[Path]:
    return folder.with_suffix(".eaf")


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    return read_documents(folder, files, parse)


def parse(file: Path) -> Document:
    root = parse_xml(file)
    with reading(file, "an ELAN file"):
        times = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
        by_id = {element.get("ANNOTATION_ID"): element for element in root.iterfind("TIER/ANNOTATION/*")}
        tiers = [
            Tier(
                tier.get("TIER_ID", ""),
                _annotations(file, tier, by_id, times),
                speaker=tier.get("PARTICIPANT", "").strip(),
                kind=tier.get("LINGUISTIC_TYPE_REF", ""),
            )
            for tier in root.iter("TIER")
        ]
        descriptors = sorted(root.iter("MEDIA_DESCRIPTOR"), key=lambda media: "audio" not in media.get("MIME_TYPE", ""))
        offsets = {
            link: int(media.get("TIME_ORIGIN", 0)) / 1000
            for media in descriptors
            for link in (media.get("RELATIVE_MEDIA_URL"), media.get("MEDIA_URL"))
            if link
        }
        return Document(tiers, list(offsets), offsets)


def _annotations(
    file: Path, tier: Element, by_id: dict[str | None, Element], times: dict[str | None, str | None]
) -> list[Annotation]:
    """Words that subdivide one timed stretch are joined, since only the stretch has times."""
    texts: dict[tuple[str | None, str | None], list[str]] = {}
    start = None
    for element in tier.iterfind("ANNOTATION/*"):
        timed = _timed_ancestor(file, element, by_id)
        start = times[timed.get("TIME_SLOT_REF1")] or start
        words = [*texts.pop((start, None), []), element.findtext("ANNOTATION_VALUE", "").strip()]
        texts.setdefault((start, times[timed.get("TIME_SLOT_REF2")]), []).extend(words)
    return [
        Annotation(int(start or 0) / 1000, int(end or 0) / 1000, " ".join(filter(None, words)))
        for (start, end), words in texts.items()
    ]


def _timed_ancestor(file: Path, element: Element, by_id: dict[str | None, Element]) -> Element:
    for _ in range(100):
        parent = element.get("ANNOTATION_REF")
        if parent is None:
            return element
        if parent not in by_id:
            raise WorkbenchError(
                f"{file}: annotation {element.get('ANNOTATION_ID')} refers to annotation {parent}, "
                "which does not exist. Repair the file, or move it out of the corpus."
            )
        element = by_id[parent]
    raise WorkbenchError(f"{file}: annotation {element.get('ANNOTATION_ID')} refers to itself in a circle.")
