"""Any audio or video, as 16 kHz mono floats."""

import itertools
import os
import wave
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from workbench.errors import WorkbenchError
from workbench.files import StrPath, atomic, files_under

SAMPLE_RATE = 16_000
FULL_SCALE = 32_767
SILENCE_PEAK = 1e-4  # -80 dBFS: three steps of 16-bit audio
BLOCK_SECONDS = 10
SEEK_MARGIN = 1.0  # seconds for a decoder to settle after a jump
MEDIA_SUFFIXES = frozenset(
    ".wav .flac .mp3 .opus .ogg .oga .m4a .aac .wma .aif .aiff .aifc .au .amr .caf .sph .w64 .ac3 .mka .mp2 .wv "
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .mts .m2ts .wmv .3gp .flv .ogv".split()
)

Span = tuple[float, float | None]  # seconds; None is the end of the recording


def is_media(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def media_files(paths: Iterable[StrPath]) -> list[Path]:
    """The named files, and the audio and video under the named folders."""
    found: list[Path] = []
    for path in map(Path, paths):
        inside = [file for file in files_under(path) if file == path or is_media(file)]
        if not inside:
            raise WorkbenchError(f"{path} holds no audio or video files.")
        found += inside
    return list(dict.fromkeys(found))


@contextmanager
def _open(path: StrPath) -> Iterator[av.container.InputContainer]:
    if not os.path.isfile(path):
        raise WorkbenchError(f"{path}: no such audio file.")
    if not os.path.getsize(path):
        raise WorkbenchError(f"{path}: the file is empty.")
    try:
        # The whitelist keeps a playlist from opening a connection.
        with av.open(f"file:{os.path.abspath(path)}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.audio:
                raise WorkbenchError(f"{path}: the file has no audio track.")
            yield container
    except av.FFmpegError as error:
        raise WorkbenchError(f"{path}: cannot be decoded as audio ({error.strerror}).") from None


def channel_count(path: StrPath) -> int:
    with _open(path) as container:
        return container.streams.audio[0].cctx.layout.nb_channels


def duration(path: StrPath) -> float:
    """Seconds according to the header; 0 where it does not say."""
    with _open(path) as container:
        return (container.duration or 0) / av.time_base


def stream_channels(path: StrPath) -> Iterator[np.ndarray]:
    """Blocks of shape (samples, channels)."""
    with _open(path) as container:
        yield from _resample(container.decode(audio=0))


def _resample(decoded: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    # Recordings joined end to end can change their rate or layout part of the way through.
    for _, frames in itertools.groupby(decoded, lambda frame: (frame.sample_rate, frame.layout.nb_channels)):
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        for block in itertools.chain(_gather(frames), [None]):
            for frame in resampler.resample(block):
                yield frame.to_ndarray().reshape(frame.samples, -1)


def _gather(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Resampling costs a call from Python, so it is done seconds at a time."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= BLOCK_SECONDS * frame.sample_rate and (block := queue.read()):
            yield block
    if block := queue.read():
        yield block


def _pick(block: np.ndarray, channel: int | None, path: StrPath) -> np.ndarray:
    channels = block.shape[1]
    if channel and channel > channels:
        raise WorkbenchError(f"{path}: channel {channel} is asked for, and the file has {channels}.")
    mono = block[:, channel - 1] if channel else block @ np.full(channels, 1 / channels, np.float32)
    return np.nan_to_num(mono).clip(-1, 1)


def stream_audio(path: StrPath, channel: int | None = None) -> Iterator[np.ndarray]:
    """One channel, counted from 1, or the mean of all, in blocks."""
    return (_pick(block, channel, path) for block in stream_channels(path))


def load_audio(path: StrPath, channel: int | None = None) -> np.ndarray:
    return load_segment(path, 0, None, channel)


def load_segment(path: StrPath, start: float, end: float | None, channel: int | None) -> np.ndarray:
    """One stretch of a recording, without decoding all that comes before it."""
    with _open(path) as container:
        stream = container.streams.audio[0]
        origin = float((stream.start_time or 0) * (stream.time_base or 0))
        if seeks := start > SEEK_MARGIN:
            container.seek(round((origin + start - SEEK_MARGIN) * av.time_base))
        frames = container.decode(stream)
        first = list(itertools.islice(frames, 1))
        skipped = round((start - ((first[0].time or 0) - origin if seeks and first else 0)) * SAMPLE_RATE)
        stop = None if end is None else skipped + round(end * SAMPLE_RATE) - round(start * SAMPLE_RATE)
        blocks = [np.zeros(0, np.float32)]
        for block in _resample(itertools.chain(first, frames)):
            blocks.append(_pick(block, channel, path))
            if stop is not None and sum(map(len, blocks)) >= stop:
                break
    return np.concatenate(blocks)[max(skipped, 0) : stop]


def cut_segments(
    path: StrPath, spans: Sequence[Span], channels: Sequence[int | None], max_seconds: float = np.inf
) -> Iterator[tuple[int, np.ndarray, int]]:
    """Decodes a recording once and yields (index, samples, length) for each span as it ends.

    Only open spans are held in memory, and one over `max_seconds` comes with its length alone.
    """
    starts = [round(start * SAMPLE_RATE) for start, _ in spans]
    ends = [np.inf if end is None else round(end * SAMPLE_RATE) for _, end in spans]
    waiting = sorted(range(len(spans)), key=starts.__getitem__, reverse=True)
    pieces: dict[int, list[np.ndarray]] = {}
    position = 0

    def close(index: int) -> tuple[int, np.ndarray, int]:
        samples = np.concatenate([np.zeros(0, np.float32), *pieces.pop(index, [])])
        return index, samples, int(max(0, min(ends[index], position) - starts[index]))

    for block in stream_channels(path):
        offset, position = position, position + len(block)
        while waiting and starts[waiting[-1]] < position:
            pieces[waiting.pop()] = []
        for index in list(pieces):
            stop = int(min(ends[index], position))
            if stop - starts[index] > max_seconds * SAMPLE_RATE:
                pieces[index].clear()
            else:
                piece = block[max(0, starts[index] - offset) : max(0, stop - offset)]
                pieces[index].append(_pick(piece, channels[index], path))
            if ends[index] <= position:
                yield close(index)
        if not waiting and not pieces:
            return
    yield from map(close, [*pieces, *waiting])


def to_pcm(samples: np.ndarray) -> bytes:
    return (samples.clip(-1, 1) * FULL_SCALE).round().astype("<i2").tobytes()


def from_pcm(pcm: bytes) -> np.ndarray:
    return np.frombuffer(pcm, "<i2").astype(np.float32) / FULL_SCALE


def write_wav(path: Path, samples: np.ndarray, rate: int = SAMPLE_RATE) -> None:
    with atomic(path) as partial, wave.open(str(partial), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(to_pcm(samples))
