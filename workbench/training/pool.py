"""Untranscribed audio as clips of speech."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.corpus.audio import SAMPLE_RATE, Span, stream_audio
from workbench.errors import WorkbenchError

VAD_FRAME = 512  # samples
VAD_BLOCK = 2000 * VAD_FRAME  # about a minute
MAX_SECONDS = 15.0
JOINED_PAUSE, JOINED_SECONDS = 0.6, 8.0  # stretches of speech this close are joined, up to this length


@functools.cache
def _load_detector() -> tuple[Any, Any]:
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # the import sets it to one
    return silero_vad.load_silero_vad(sequence=True), silero_vad.get_speech_timestamps_from_probs


def _speech_probabilities(detector: Any, path: Path) -> tuple[np.ndarray, int]:
    buffer, parts, length = np.zeros(0, np.float32), [np.zeros(0)], 0
    for block in stream_audio(path):
        buffer, length = np.concatenate([buffer, block]), length + len(block)
        if len(buffer) >= VAD_BLOCK:
            parts.append(detector.audio_forward(buffer[:VAD_BLOCK]))
            buffer = buffer[VAD_BLOCK:]
    return np.concatenate(parts + ([detector.audio_forward(buffer)] if len(buffer) >= VAD_FRAME else [])), length


def _stretches(found: Sequence[dict[str, int]], max_seconds: float) -> Iterator[tuple[float, float]]:
    spans = [(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE) for span in found]
    start, end = spans[0]
    for next_start, next_end in spans[1:]:
        if next_start - end > JOINED_PAUSE or next_end - start > min(JOINED_SECONDS, max_seconds):
            yield start, end
            start = next_start
        end = next_end
    yield start, end


def speech_spans(file: Path, max_seconds: float) -> list[Span] | str:
    """A short file with any speech in it is one clip; a long one is cut at its pauses. A string says what is wrong."""
    detector, timestamps = _load_detector()
    max_seconds = min(max_seconds, MAX_SECONDS)
    try:
        probabilities, length = _speech_probabilities(detector, file)
    except WorkbenchError as error:
        return str(error)
    options = {"min_silence_duration_ms": 250, "speech_pad_ms": 150, "audio_length_samples": length}
    if not (found := timestamps(probabilities.tolist(), max_speech_duration_s=max_seconds, **options)):
        return []
    return [(0.0, None)] if length <= max_seconds * SAMPLE_RATE else list(_stretches(found, max_seconds))
