"""A trained run, ready to use."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.acoustic.device import Device
from workbench.corpus.audio import SAMPLE_RATE, channel_count, duration, media_files, stream_audio
from workbench.decoding.decoder import DecodedWord, Hypothesis
from workbench.errors import WorkbenchError
from workbench.files import StrPath
from workbench.progress import progress_bar
from workbench.recognition import windows
from workbench.recognition.alignment import align_text
from workbench.recognition.search import Hit, KeywordSearch
from workbench.recognition.speakers import Turn, label_speakers
from workbench.recognition.stream import Stream
from workbench.recognition.timing import timed_words
from workbench.recognition.transcript import Transcript, Word, segments_of
from workbench.run import Run, RunLike
from workbench.settings import Overrides

Audio = StrPath | np.ndarray  # a file, or 16 kHz mono samples


class Recognizer:
    def __init__(self, run: RunLike, overrides: Overrides | None = None) -> None:
        # The machine that trained a model says nothing about the one that uses it.
        given = {key: value for key, value in (overrides or {}).items() if value is not None}
        self.run = Run.open(run, {"train.device": "auto", "train.precision": "auto"} | given)
        self.model = self.run.load_model()
        settings = self.run.settings
        self.network = self.model.network.place(Device.choose(settings.train.device, settings.train.precision))
        self.decoder = self.model.decoder()
        self.separator = " " if settings.text.spaces else ""

    def transcribe(
        self,
        audio: Audio,
        *,
        greedy: bool = False,
        nbest: int = 0,
        ipa: bool = False,
        by_channel: bool = False,
        turns: Sequence[Turn] = (),
        progress: bool = False,
    ) -> Transcript:
        """Audio of any length. Speakers are its channels if `by_channel`, or come from `turns`."""
        if ipa and self.decoder.units.kind != "phones":
            raise WorkbenchError("Only a phone model can write IPA. Train one with --units phones.")
        if by_channel and isinstance(audio, np.ndarray):
            raise WorkbenchError("by_channel needs a file.")
        words: list[Word] = []
        alternatives, seconds = [("", 0.0)], 0.0
        for channel in range(1, channel_count(str(audio)) + 1) if by_channel else [None]:
            for piece in self.pieces(audio, channel, progress):
                hypotheses = self.decoder.hypotheses(piece.emissions, 4 * nbest or 1, greedy)
                readings = [self._located(piece, hypothesis, ipa) for hypothesis in hypotheses]
                timed = timed_words(readings[0], self.network.frame_seconds, piece.start, seconds := piece.end)
                words += [replace(word, speaker=f"channel {channel}") for word in timed] if channel else timed
                if nbest:
                    options = [
                        (self.decoder.text(reading), one.score)
                        for reading, one in zip(readings, hypotheses, strict=True)
                    ]
                    alternatives = self._extend(alternatives, options, nbest)
        separator = " " if ipa else self.separator
        segments = segments_of(label_speakers(words, turns), separator)
        return Transcript(_name(audio), seconds, segments, separator, alternatives if nbest else ())

    def align(self, audio: Audio, text: str) -> Transcript:
        """Times for the words and phones of a known text. Each of its sentences is a segment."""
        return replace(align_text(self, self.pieces(audio, progress=True), text), path=_name(audio))

    def search(
        self,
        files: StrPath | Iterable[StrPath],
        keywords: Sequence[str],
        threshold: float = 0.5,
        failures: list[str] | None = None,
    ) -> list[Hit]:
        """In files and folders. A score of 1 is the keyword heard as a whole word.

        An unreadable file raises, unless there is a list of `failures` to add its message to.
        """
        search, hits = KeywordSearch(self, keywords, threshold), []
        for file in progress_bar(
            media_files([files] if isinstance(files, str | os.PathLike) else files), "Searching", unit=" files"
        ):
            try:
                hits += search.in_file(file)
            except WorkbenchError as error:
                if failures is None:
                    raise
                failures.append(str(error))
        return hits

    def stream(self, lookahead: float = 1.0, keywords: Sequence[str] = (), threshold: float = 0.6) -> Stream:
        """A word becomes final once `lookahead` seconds of audio have followed it."""
        return Stream(self, lookahead, KeywordSearch(self, keywords, threshold))

    def pieces(self, audio: Audio, channel: int | None = None, progress: bool = False) -> Iterator[windows.Piece]:
        """Emissions, a stretch at a time."""
        if isinstance(audio, np.ndarray):
            samples, step = Stream.checked(audio), 10 * SAMPLE_RATE
            blocks: Iterable[np.ndarray] = (samples[start : start + step] for start in range(0, len(samples), step))
        else:
            blocks = _with_progress(stream_audio(audio, channel), audio) if progress else stream_audio(audio, channel)
        return windows.pieces(self.network, self.decoder.units.kind, blocks)

    def _located(self, piece: windows.Piece, hypothesis: Hypothesis, ipa: bool) -> list[DecodedWord]:
        if ipa:
            hypothesis = replace(
                hypothesis, words=[self.decoder.spell(self.decoder.units, word) for word in hypothesis.labels]
            )
        return self.decoder.locate(piece.emissions, hypothesis)

    def _extend(
        self, so_far: list[tuple[str, float]], options: list[tuple[str, float]], count: int
    ) -> list[tuple[str, float]]:
        best: dict[str, float] = {}
        pairs = (
            (f"{first}{self.separator}{second}".strip(), one + two) for first, one in so_far for second, two in options
        )
        for text, score in sorted(pairs, key=lambda pair: -pair[1]):
            best.setdefault(text, round(score, 3))
        return list(best.items())[:count]


def _with_progress(blocks: Iterable[np.ndarray], path: StrPath) -> Iterator[np.ndarray]:
    with progress_bar(None, Path(path).name, total=round(duration(path)) or None, unit=" s") as bar:
        for block in blocks:
            yield block
            bar.update(round(len(block) / SAMPLE_RATE))


def _name(audio: Audio) -> str:
    return "" if isinstance(audio, np.ndarray) else os.fspath(audio)
