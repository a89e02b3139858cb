"""Decoding recordings into Arrow files. This runs in worker processes, so it imports little."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from workbench.corpus.audio import SAMPLE_RATE, cut_segments, to_pcm
from workbench.errors import WorkbenchError
from workbench.files import atomic, file_state

MAX_CLIP_SECONDS = 120  # longer segments are measured, not stored
END_TOLERANCE = 0.5  # seconds that a segment may run past the end of its recording
ROWS_A_BATCH = 64

SCHEMA = pa.schema(
    [
        ("index", pa.int32()),  # of the segment among the shard's
        ("samples", pa.int64()),
        ("peak", pa.float32()),
        ("clipped", pa.float32()),  # share of samples at full scale
        ("digest", pa.int64()),
        ("problem", pa.string()),
        ("detail", pa.string()),
        ("pcm", pa.binary()),
    ]
)

Segment = tuple[float, float | None, int | None]  # start, end, channel
Recording = tuple[str, Sequence[Segment]]


def digest(pcm: bytes) -> int:
    return int.from_bytes(hashlib.sha1(pcm).digest()[:8], signed=True)


def write_shard(path: Path, recordings: Sequence[Recording], budget_bytes: float) -> int:
    """Stores samples until the budget is spent, and measurements for all. Returns the number of rows."""
    count = 0
    with atomic(path) as partial, pa.ipc.new_stream(str(partial), SCHEMA) as writer:
        batch = []
        for audio, segments in recordings:
            for row in _rows(audio, segments):
                budget_bytes -= len(row.get("pcm") or b"")
                batch.append(row | {"index": count + row["index"]} | ({"pcm": None} if budget_bytes < 0 else {}))
                if len(batch) == ROWS_A_BATCH:
                    writer.write_batch(pa.RecordBatch.from_pylist(batch, SCHEMA))
                    batch = []
            count += len(segments)
        if batch:
            writer.write_batch(pa.RecordBatch.from_pylist(batch, SCHEMA))
    return count


def _rows(audio: str, segments: Sequence[Segment]) -> Iterator[dict[str, Any]]:
    pending = set(range(len(segments)))
    spans = [(max(start, 0), end) for start, end, _ in segments]
    try:
        for index, samples, length in cut_segments(audio, spans, [s[2] for s in segments], MAX_CLIP_SECONDS):
            pending.remove(index)
            start, end = spans[index]
            magnitudes, pcm = np.abs(samples), to_pcm(samples)
            row = {
                "index": index,
                "samples": length,
                "problem": "",
                "digest": digest(pcm) if pcm else 0,
                "pcm": pcm or None,
            }
            # A segment too long to keep is not known to be silent.
            row["peak"] = magnitudes.max(initial=0) if len(samples) == length else 1.0
            row["clipped"] = np.count_nonzero(magnitudes > 0.999) / max(length, 1)
            if end is not None and (end <= start or end - start > length / SAMPLE_RATE + END_TOLERANCE):
                detail = f"{start:g} to {end:g} s holds {length / SAMPLE_RATE:.2f} s of {audio}."
                row |= {"peak": 0, "problem": "bad times", "detail": detail}
            yield row
    except WorkbenchError as error:
        problem = "corrupt audio" if audio and file_state(audio) else "missing audio"
        blank = {"samples": 0, "peak": 0, "clipped": 0, "digest": 0}
        for index in sorted(pending):
            yield blank | {"index": index, "problem": problem, "detail": str(error) if audio else ""}
