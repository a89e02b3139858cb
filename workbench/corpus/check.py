"""What is in a corpus, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from workbench.corpus.catalogue import UNCHECKED, is_held_out, read_catalogue
from workbench.corpus.characters import count_characters, describe, suspect_characters
from workbench.corpus.folder import split_name
from workbench.corpus.store import Clips, prepare
from workbench.corpus.utterance import ADVICE, Problem
from workbench.display import Displayable, Table
from workbench.language import Language

FRAMES_A_SECOND = 50  # of the default models' output
CLIPPED_SHARE = 0.01
SHOWN_A_KIND = 8


@dataclass(frozen=True)
class CheckReport(Displayable):
    utterances: int
    hours: float
    splits: dict[str, dict[str, float]]
    characters: dict[str, int]
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        return {
            "utterances": self.utterances,
            "hours": self.hours,
            "splits": self.splits,
            "characters": [
                {"character": character, "name": describe(character), "count": count}
                for character, count in self.characters.items()
            ],
            "problems": [
                {"kind": problem.kind, "id": problem.id, "detail": problem.detail, "advice": problem.advice}
                for problem in self.problems
            ],
        }

    def tables(self) -> Iterator[Table]:
        yield Table(
            f"{self.utterances:,} utterances, {self.hours:.2f} hours",
            ["split", "utterances", "hours", "speakers", "shortest s", "median s", "longest s"],
            [[name, *figures.values()] for name, figures in self.splits.items()],
        )
        rows = [[character, count, describe(character)] for character, count in self.characters.items()]
        yield Table("Characters after the text rules", ["", "count", "name"], rows, limit=150)
        by_kind = defaultdict(list)
        for problem in self.problems:
            by_kind[problem.kind].append([problem.id, problem.detail])
        for kind in filter(by_kind.get, ADVICE):
            yield Table(f"{kind}: {len(by_kind[kind]):,}. {ADVICE[kind]}", [], by_kind[kind], limit=SHOWN_A_KIND)
        if not self.problems:
            yield Table("No problems found.", [], [])


def frames_needed(labels: Sequence[Any]) -> int:
    """CTC takes a frame a label, and a blank between two that are the same."""
    return len(labels) + sum(first == second for first, second in pairwise(labels))


def unusable(clips: Clips, texts: Sequence[str], max_seconds: float) -> dict[int, Problem]:
    """The clips that no model can train on, by index. `texts` are normalised."""
    problems = dict(clips.audio_problems())
    for index, (utterance, text, seconds) in enumerate(zip(clips.utterances, texts, clips.seconds, strict=True)):
        if index in problems:
            continue
        if not text:
            problems[index] = Problem("empty transcript", utterance.id, utterance.text)
        elif seconds > max_seconds:
            problems[index] = Problem("too long", utterance.id, f"{seconds:.1f} s; the limit is {max_seconds:g} s.")
        elif 2 * len(text) > (frames := seconds * FRAMES_A_SECOND) and frames_needed(text) > frames:
            problems[index] = Problem("transcript too long", utterance.id, f"{len(text)} letters in {seconds:.2f} s.")
    return problems


def check_corpus(language: Language) -> CheckReport:
    catalogue, settings = read_catalogue(language), language.settings.train
    problems = list(catalogue.problems)
    texts: dict[str, str] = {}  # by id, since a clip can be in several splits
    splits, prepared, seconds = {}, {}, 0.0
    for name in sorted(catalogue.splits, key=lambda name: (name != "train", is_held_out(name), name)):
        if name in UNCHECKED and name != settings.split:
            continue
        clips = prepared[name] = prepare(catalogue.splits[name], settings.disk_gb, name)
        splits[name] = _summary(clips)
        new = clips.select([index for index, clip in enumerate(clips.utterances) if clip.id not in texts])
        normalised = [language.normalise(utterance.text) for utterance in new.utterances]
        texts.update(zip((utterance.id for utterance in new.utterances), normalised, strict=True))
        seconds += float(new.seconds.sum())
        # Scoring takes clips of any length.
        problems += unusable(new, normalised, np.inf if is_held_out(name) else settings.max_seconds).values()
        problems += _sound_problems(new)
    counts = count_characters(texts.values())
    problems += _character_problems(texts, suspect_characters(counts))
    if train := prepared.get(split_name(settings.split)):
        for name in filter(is_held_out, prepared):
            problems += _shared(train, prepared[name], name, texts)
    return CheckReport(len(texts), seconds / 3600, splits, dict(counts.most_common()), problems)


def _summary(clips: Clips) -> dict[str, float]:
    shortest, median, longest = np.quantile(clips.seconds, [0, 0.5, 1]).tolist()
    speakers = len({utterance.speaker for utterance in clips.utterances} - {""})
    lengths = {"shortest_seconds": shortest, "median_seconds": median, "longest_seconds": longest}
    return {"utterances": len(clips), "hours": clips.hours, "speakers": speakers} | lengths


def _sound_problems(clips: Clips) -> Iterator[Problem]:
    for index in np.flatnonzero(clips.clipped > CLIPPED_SHARE).tolist():
        yield Problem("clipped audio", clips.utterances[index].id, f"{clips.clipped[index]:.0%} of its samples.")
    _, firsts, groups = np.unique(clips.digests, return_index=True, return_inverse=True)
    for index in np.flatnonzero((firsts[groups] != np.arange(len(clips))) & audible(clips)).tolist():
        yield Problem(
            "duplicate", clips.utterances[index].id, f"Same audio as {clips.utterances[firsts[groups[index]]].id}."
        )


def audible(clips: Clips) -> np.ndarray:
    """Clips whose digest says something: all silent and unreadable ones look alike."""
    return (clips.peaks > 0) & (clips.digests != 0)


def _character_problems(texts: dict[str, str], suspects: dict[str, tuple[str, str]]) -> Iterator[Problem]:
    for name, text in texts.items():
        if not suspects.keys().isdisjoint(text):
            for kind, detail in dict.fromkeys(suspects[character] for character in text if character in suspects):
                yield Problem(kind, name, detail or text)


def shared_audio(clips: Clips, held_out: Clips) -> np.ndarray:
    """Which of `clips` have the very samples of a held-out clip."""
    return np.isin(clips.digests, held_out.digests) & audible(clips)


def _shared(train: Clips, held_out: Clips, split: str, texts: dict[str, str]) -> Iterator[Problem]:
    for index in np.flatnonzero(shared_audio(train, held_out)).tolist():
        yield Problem("shared audio", train.utterances[index].id, f"Also in {split}.")
    if not split.startswith("test"):
        return
    speakers = {utterance.speaker for utterance in train.utterances} - {""}
    for speaker in sorted(speakers & {utterance.speaker for utterance in held_out.utterances}):
        yield Problem("shared speaker", speaker, f"Speaks in both train and {split}.")
    sentences = {texts[utterance.id] for utterance in train.utterances} - {""}
    for utterance in held_out.utterances:
        if texts[utterance.id] in sentences:
            yield Problem("shared sentence", utterance.id, f"In train and {split}: {texts[utterance.id]}")
