"""Transcribing the empty segments of an ELAN file."""

from collections import defaultdict
from pathlib import Path

from workbench.corpus.audio import cut_segments
from workbench.corpus.folder import CorpusFolder
from workbench.corpus.readers import elan
from workbench.corpus.tiers import find_media, matches
from workbench.corpus.xml import parse_xml
from workbench.errors import WorkbenchError
from workbench.progress import progress_bar
from workbench.recognition.recognizer import Recognizer
from workbench.recognition.writers.elan import add_tier, to_text


def fill_elan(recognizer: Recognizer, file: Path, greedy: bool = False) -> str:
    """A copy of the file with a new tier beside each that has empty segments.

    Those are the tiers that `corpus.tier` names, where the file has any, and otherwise the top-level ones.
    """
    root, document, settings = (
        parse_xml(file, keep_comments=True),
        elan.parse(file),
        recognizer.run.settings.corpus[0],
    )
    top_level = {tier.get("TIER_ID") for tier in root.iter("TIER") if not tier.get("PARENT_REF")}
    tiers = [tier for tier in document.tiers if matches(tier.name, settings.tier)]
    tiers = tiers or [tier for tier in document.tiers if tier.name in top_level]
    empty = [(tier, one) for tier in tiers for one in tier.annotations if not one.text and one.end > one.start]
    if not empty:
        raise WorkbenchError(f"{file} has no empty segments on the tiers {', '.join(tier.name for tier in tiers)}.")
    audio, offset = find_media(CorpusFolder(file, settings), file, document)
    spans = [(one.start + offset, one.end + offset) for _, one in empty]
    channels = [settings.channels.get(tier.name) or settings.channels.get(tier.speaker) for tier, _ in empty]
    filled = defaultdict(list)
    for index, samples, _ in progress_bar(
        cut_segments(audio, spans, channels), file.name, total=len(spans), unit=" segments"
    ):
        tier, one = empty[index]
        text = recognizer.transcribe(samples, greedy=greedy).text
        filled[tier.name, tier.speaker].append((round(1000 * one.start), round(1000 * one.end), text))
    for (name, speaker), intervals in filled.items():
        add_tier(root, f"{name} (model)", speaker, sorted(intervals))
    return to_text(root)
