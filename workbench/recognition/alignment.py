"""Times for a known transcript, and corpora made from them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.corpus.audio import load_segment
from workbench.corpus.records import segment_id
from workbench.corpus.utterance import Utterance
from workbench.decoding.decoder import DecodedWord
from workbench.decoding.viterbi import align_long, shortfall
from workbench.errors import WorkbenchError
from workbench.files import refuse_existing, write_table
from workbench.progress import notice, some
from workbench.recognition import windows
from workbench.recognition.timing import timed_words
from workbench.recognition.transcript import Segment, Transcript, segments_of
from workbench.text.normalise import SENTENCE_END
from workbench.text.units import RESERVED

if TYPE_CHECKING:
    from workbench.recognition.recognizer import Recognizer

CORPUS_SECONDS = 15  # the longest clip that alignment makes
CORPUS_CONFIDENCE = 0.3
MARGIN_SECONDS = 0.1


def align_text(recognizer: Recognizer, pieces: Iterable[windows.Piece], text: str) -> Transcript:
    model, decoder, units = recognizer.model, recognizer.decoder, recognizer.decoder.units
    written = [" ".join(part.split()) for line in text.splitlines() for part in SENTENCE_END.split(line)]
    sentences = [
        (sentence, words) for sentence in written if (words := model.normalise.words(model.normalise(sentence)))
    ]
    if not sentences:
        raise WorkbenchError("The transcript has no words to align.")
    words = [word for _, own in sentences for word in own]
    model.pronouncer.cover(words)
    encoded = [units.encode_word(word) for word in words]
    if unknown := [word for word, labels in zip(words, encoded, strict=True) if not labels]:
        notice(f"The model has no units for {some(dict.fromkeys(unknown))}; their times are guesses.")
    labels = [own or [len(RESERVED)] for own in encoded]
    emissions, seconds = windows.joined(pieces, units.kind)
    word_starts = np.cumsum([len(own) + units.has_boundaries for own in labels])
    sentence_starts = word_starts[np.cumsum([len(own) for _, own in sentences])[:-1] - 1].tolist()
    decoded = decoder.weigh(emissions, labels, words, align_long(emissions, units.join(labels), sentence_starts))
    decoded = [replace(word, confidence=_fit(emissions, word)) for word in decoded]
    timed = iter(
        timed_words(decoded, recognizer.network.frame_seconds, 0, seconds, lambda word: model.pronouncer(word.text)[0])
    )
    segments = [Segment(sentence, [next(timed) for _ in own]) for sentence, own in sentences]
    return Transcript("", seconds, segments, recognizer.separator)


def _fit(emissions: np.ndarray, word: DecodedWord) -> float:
    """1 where the model would have written the word itself. The decoder's confidence does not cover forced words."""
    start, end = word.spans[0, 0], word.spans[-1, 1]
    return float(np.exp(-shortfall(emissions[start:end], word.labels, word.spans - start) / len(word.labels)))


def _clips(transcript: Transcript, max_seconds: float) -> list[tuple[float, float, Segment]]:
    """Sentences, or their parts where they are too long, with a little of the silence around them."""
    segments = [
        part
        for segment in transcript.segments
        for part in (
            [segment]
            if segment.end - segment.start <= max_seconds
            else segments_of(segment.words, transcript.separator, max_seconds)
        )
    ]
    before, after = ([0.0, *(one.end for one in segments)], [*(one.start for one in segments[1:]), transcript.seconds])
    return [
        (round(max(segment.start - MARGIN_SECONDS, low), 3), round(min(segment.end + MARGIN_SECONDS, high), 3), segment)
        for segment, low, high in zip(segments, before, after, strict=False)
    ]


def write_corpus(transcript: Transcript, table: Path) -> None:
    """A table that `workbench add` reads. Sentences that the audio does not bear out are left out."""
    refuse_existing(table)
    audio = Path(os.path.relpath(transcript.path, table.parent)).as_posix()
    clips = _clips(transcript, CORPUS_SECONDS)
    rows = [
        (audio, start, end, one.text, f"{one.confidence:.2f}")
        for start, end, one in clips
        if one.confidence >= CORPUS_CONFIDENCE
    ]
    write_table(table, ["path", "start", "end", "sentence", "confidence"], rows)
    doubtful = [repr(segment.text[:40]) for _, _, segment in clips if segment.confidence < CORPUS_CONFIDENCE]
    notice(f"Wrote {len(rows)} clips to {table}." + f" Left out as doubtful: {some(doubtful)}." * bool(doubtful))


def split_long(recognizer: Recognizer, utterance: Utterance, max_seconds: float) -> list[Utterance]:
    """An annotation that is too long to train on, as several. All of its words are kept."""
    transcript = recognizer.align(load_segment(*utterance.place), utterance.text)
    offset = utterance.start
    return [
        replace(
            utterance,
            id=segment_id(utterance.id, start, end),
            text=segment.text,
            start=offset + start,
            end=offset + end,
        )
        for start, end, segment in _clips(transcript, min(CORPUS_SECONDS, max_seconds - 2 * MARGIN_SECONDS))
    ]
