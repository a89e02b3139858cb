"""Pseudo-labels on disk: a manifest for programs, and a to-do list for people."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from workbench.corpus.store import Clips
from workbench.files import read_json_lines, write_json_lines, write_table
from workbench.training.pseudo_labels import DUPLICATE, Label

TO_DO_CLIPS = 200


def write_manifest(path: Path, clips: Clips, labels: Sequence[Label]) -> None:
    rows = (
        {"audio_filepath": one.audio, "offset": one.start, "duration": seconds, "labelled_by": "model"} | asdict(label)
        for one, seconds, label in zip(clips.utterances, clips.seconds.tolist(), labels, strict=True)
    )
    write_json_lines(path, rows)


def read_manifest(path: Path) -> list[Label]:
    return [Label(row["text"], row["confidence"], row["rejected"]) for row in read_json_lines(path)]


def write_to_do_list(path: Path, clips: Clips, labels: Sequence[Label]) -> None:
    """The guess has a column of its own, so that an uncorrected row is never taken for a transcript."""
    rows = [
        (one.audio, one.start, one.start + seconds, "train", "", label.text, label.confidence)
        for one, seconds, label in zip(clips.utterances, clips.seconds.tolist(), labels, strict=True)
        if label.text and label.rejected != DUPLICATE
    ]
    header = ["path", "start", "end", "split", "sentence", "model_guess", "confidence"]
    write_table(path, header, sorted(rows, key=lambda row: row[-1])[:TO_DO_CLIPS])
