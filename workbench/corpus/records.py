"""Rows with named columns, whether from a table, a manifest or a data set."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import regex

from workbench.corpus.folder import CorpusFolder, split_name
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError

# Each role's usual column names, best first, in lower case and without spaces or underscores.
COLUMNS = {
    "audio": "audiofilepath audiopath path filename filepath audiofile audiofilename wavfilename wavpath wavfile "
    "audio file wav clip recording soundfile sound media",
    "text": "sentence transcript transcription text rawtranscription normalizedtext orthography utterance wrd",
    "speaker": "clientid speakerid speaker speakername spkid spk participant",
    "id": "utteranceid uttid",
    "split": "split set subset partition",
    "start": "start starttime begin begintime offset startseconds starts",
    "end": "end endtime stop endseconds ends",
}
MAX_TIME = 1e12  # seconds


def _plain(name: object) -> str:
    return regex.sub(r"[\W_]", "", str(name).lower())


def find_columns(names: Iterable[str], chosen: Mapping[Any, str]) -> dict[str, str]:
    """Each role's column among `names`; empty without both audio and text."""
    by_plain = {_plain(name): name for name in reversed(list(names))}
    found = {}
    for role, usual in COLUMNS.items():
        options = [_plain(chosen[role])] if role in chosen else usual.split()
        if name := next((by_plain[option] for option in options if option in by_plain), None):
            found[role] = name
    return found if {"audio", "text", *chosen} <= found.keys() else {}


def seconds(value: object, where: str) -> float | None:
    """A time written as 83.5, 83,5 or 00:01:23.5."""
    if value is None or value == "":
        return None
    try:
        parts = [float(part) for part in str(value).replace(",", ".").split(":")]
    except ValueError:
        parts = [math.nan]
    total = sum(part * 60**power for power, part in enumerate(reversed(parts))) if len(parts) <= 3 else math.nan
    if not abs(total) < MAX_TIME:
        raise WorkbenchError(f"{where}: {value!r:.40} is not a time. Write seconds, or hours:minutes:seconds.")
    return total


def segment_id(recording: str, start: float, end: float | None, channel: int | None = None) -> str:
    times = f"_{round(start * 1000):08d}-{round(end * 1000):08d}" if end is not None else ""
    return recording + times + (f"_ch{channel}" if channel else "")


def to_utterance(
    record: Mapping[str, Any], columns: Mapping[str, str], folder: CorpusFolder, beside: str, split: str, where: str
) -> Utterance:
    cells = {role: record.get(name) for role, name in columns.items()}
    text = {role: "" if cell is None else str(cell).strip() for role, cell in cells.items()}
    start, end = seconds(cells.get("start"), where) or 0.0, seconds(cells.get("end"), where)
    if end is None and cells.get("start") not in (None, "") and (length := seconds(record.get("duration"), where)):
        end = start + length
    if not text["audio"]:
        return Utterance(os.path.basename(where), "", text["text"], split=split, problem="missing audio")
    audio = folder.find_audio(text["audio"], beside)
    return Utterance(
        id=text.get("id") or segment_id(folder.id_of(audio).removeprefix("clips/"), start, end),
        audio=audio,
        text=text["text"],
        speaker=text.get("speaker", ""),
        split=split_name(text["split"]) if text.get("split") else split,
        start=start,
        end=end,
    )
