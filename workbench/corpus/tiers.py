"""From the tiers of annotated recordings to utterances: the rules that ELAN, Praat and the rest share."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import regex

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.records import seconds, segment_id
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.text.normalise import nfc

TRANSCRIPT_TIER = regex.compile(r"(?i)(?<!\p{L})(transcri\p{L}*|tx|trs|orth\p{L}*|utterances?)(?!\p{L})")
SPEAKER_TIER = regex.compile(r"(?i)speakers?|spk")
# Turns touch at their edges all the time; a clip is spoiled only by more than this share of another voice.
OVERLAP_SHARE = 0.2


@dataclass(frozen=True)
class Annotation:
    start: float
    end: float
    text: str
    speaker: str = ""
    problem: str = ""


@dataclass
class Tier:
    name: str
    annotations: list[Annotation]
    speaker: str = ""
    kind: str = ""  # ELAN's linguistic type


@dataclass
class Document:
    tiers: list[Tier]
    media: list[str] = field(default_factory=list)
    media_offset: dict[str, float] = field(default_factory=dict)  # seconds of each file before time 0


def read_documents(
    folder: CorpusFolder, files: Sequence[Path], parse: Callable[[Path], Document]
) -> Iterator[Utterance]:
    settings = folder.settings
    documents = {file: parse(file) for file in files}
    wanted = settings.tier or _transcript_tiers(documents, folder)
    if not any(matches(tier.name, wanted) for document in documents.values() for tier in document.tiers):
        raise WorkbenchError(f"No tier in {folder.path} is named {', '.join(wanted)}. {_listing(documents)}")
    for file, document in documents.items():
        tiers = [tier for tier in document.tiers if matches(tier.name, wanted)]
        if not any(tier.annotations for tier in tiers):
            folder.pass_over(file, f"It has no annotations on a tier named {', '.join(wanted)}.")
            continue
        audio, offset = find_media(folder, file, document)
        speakers = [tier for tier in document.tiers if _is_speaker_tier(tier, folder)]
        labels = [tier for tier in document.tiers if matches(tier.name, [settings.language_tier or "\0"])]
        utterances = []
        for tier in tiers:
            for annotation in tier.annotations:
                speaker = annotation.speaker or _label_at(speakers, annotation) or tier.speaker
                speaker = speaker or (tier.name if len(tiers) > 1 else "")
                channel = settings.channels.get(tier.name) or settings.channels.get(speaker)
                language = _label_at(labels, annotation)
                foreign = language and not matches(language, settings.languages)
                start, end = (seconds(time + offset, str(file)) or 0.0 for time in (annotation.start, annotation.end))
                name = segment_id(folder.id_of(file), start, end, channel)
                utterances.append(
                    Utterance(
                        id=f"{name}_{tier.name}" if len(tiers) > 1 else name,
                        audio=audio,
                        text=annotation.text,
                        speaker=speaker,
                        split=folder.split_of(file),
                        start=start,
                        end=end,
                        channel=channel,
                        problem="other language" if foreign else annotation.problem,
                    )
                )
        utterances.sort(key=lambda utterance: utterance.start)
        if settings.overlap == "skip":
            _mark_overlaps(utterances)
        yield from utterances


def matches(name: str, patterns: Sequence[str]) -> bool:
    name = nfc(name).lower()
    return any(name == (wanted := nfc(pattern).lower()) or fnmatchcase(name, wanted) for pattern in patterns)


def _is_speaker_tier(tier: Tier, folder: CorpusFolder) -> bool:
    chosen = folder.settings.speaker_tier
    return matches(tier.name, [chosen]) if chosen else bool(SPEAKER_TIER.fullmatch(tier.name))


def _transcript_tiers(documents: dict[Path, Document], folder: CorpusFolder) -> list[str]:
    """The tiers to train on, where the files leave no doubt."""
    candidates = [
        [
            tier
            for tier in document.tiers
            if any(annotation.text for annotation in tier.annotations)
            and not _is_speaker_tier(tier, folder)
            and tier.name != folder.settings.language_tier
        ]
        for document in documents.values()
    ]
    chosen: set[str] = set()
    for tiers in candidates:
        named = [tier for tier in tiers if TRANSCRIPT_TIER.search(f"{tier.name} {tier.kind}")] or tiers
        speakers = {tier.speaker for tier in named} - {""}
        a_tier_a_speaker = len(speakers) == len(named) and len({tier.kind for tier in named}) == 1
        chosen.update(tier.name for tier in named)
        if len(named) > 1 and not a_tier_a_speaker:
            raise WorkbenchError(
                f"Which tier of {folder.path} is the transcript? {_listing(documents)}\n"
                f'Pick it with --set corpus.tier="{named[0].name}" (`tier` under [[corpus]] in language.toml). '
                "A list, or a pattern such as 'tx@*', takes a tier a speaker."
            )
    if not chosen:
        raise WorkbenchError(f"No tier in {folder.path} has any text.")
    return sorted(chosen)


def _listing(documents: dict[Path, Document]) -> str:
    samples: dict[str, str] = {}
    for document in documents.values():
        for tier in document.tiers:
            texts = [annotation.text for annotation in tier.annotations if annotation.text]
            samples[tier.name] = samples.get(tier.name) or " ".join(" | ".join(texts[:3]).split())[:70]
    return "The tiers are:" + "".join(f"\n  {name!r}: {sample}" for name, sample in samples.items())


def find_media(folder: CorpusFolder, file: Path, document: Document) -> tuple[str, float]:
    found = [
        (folder.find_audio(reference, file.parent), document.media_offset.get(reference, 0.0))
        for reference in document.media
    ]
    for audio, offset in found:
        if os.path.isfile(audio):
            return audio, offset
    namesake = folder.find_audio(file.stem + ".wav", file.parent)
    return found[0] if found and not os.path.isfile(namesake) else (namesake, 0.0)


def _label_at(tiers: Sequence[Tier], annotation: Annotation) -> str:
    middle = (annotation.start + annotation.end) / 2
    labels = (label for tier in tiers for label in tier.annotations if label.start <= middle < label.end)
    return next((label.text for label in labels if label.text), "")


def _mark_overlaps(utterances: list[Utterance]) -> None:
    """`utterances` are those of one recording, by start."""
    shared = [0.0] * len(utterances)
    for index, first in enumerate(utterances):
        for later in range(index + 1, len(utterances)):
            second = utterances[later]
            both = min(first.end or 0, second.end or 0) - second.start
            if second.start >= (first.end or 0):
                break
            if first.speaker != second.speaker and first.channel == second.channel and first.text and second.text:
                shared[index] += both
                shared[later] += both
    for utterance, both in zip(utterances, shared, strict=True):
        if both > max(0, OVERLAP_SHARE * ((utterance.end or 0) - utterance.start)):
            utterance.problem = utterance.problem or "overlapping speech"
