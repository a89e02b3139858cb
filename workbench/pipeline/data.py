"""A language's data as training takes it: usable clips, dev, and text for the language models."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench import processes
from workbench.corpus.audio import duration
from workbench.corpus.catalogue import Catalogue, is_held_out, read_catalogue
from workbench.corpus.check import shared_audio, unusable
from workbench.corpus.store import Clips, prepare
from workbench.corpus.utterance import Problem, Utterance
from workbench.errors import WorkbenchError
from workbench.files import fingerprint, read_lines
from workbench.language import Language
from workbench.progress import notice, some
from workbench.text.normalise import SENTENCE_END, Normaliser

DEV_HOURS = 0.5  # more would slow every evaluation, and change no choice
LENGTH_SAMPLE = 100
EMBEDDED_WORDS = 5  # a held-out sentence this long is also looked for inside longer lines


@dataclass(frozen=True)
class TrainingData:
    language: Language
    clips: Clips
    texts: list[str]
    dev: Clips
    dev_texts: list[str]
    held_out: list[Clips]
    held_out_texts: set[str]
    left_out: list[Problem]
    unheard_texts: Sequence[str] = ()  # of clips that there is no time for; the language models still read them

    @property
    def fingerprint(self) -> str:
        return fingerprint([*self.clips.digests.tolist(), *self.texts, *self.dev.digests.tolist(), *self.dev_texts])


def catalogue_of(language: Language) -> Catalogue:
    with processes.first_goes_first():  # it may write splits.tsv
        return read_catalogue(language)


def held_out_utterances(language: Language, catalogue: Catalogue) -> list[list[Utterance]]:
    dev = catalogue.split(language.settings.train.dev_split)
    return [dev, *(split for name, split in catalogue.splits.items() if is_held_out(name) and split is not dev)]


def held_out_sentences(language: Language, catalogue: Catalogue) -> set[str]:
    splits = (
        split
        for name, split in catalogue.splits.items()
        if is_held_out(name) or name == language.settings.train.dev_split
    )
    return {language.normalise(utterance.text) for split in splits for utterance in split} - {""}


def load_training_data(
    language: Language,
    catalogue: Catalogue,
    utterances: Sequence[Utterance],
    max_seconds: float,
    must_have_clips: bool = True,
) -> TrainingData:
    settings = language.settings.train
    clips = prepare(utterances, settings.disk_gb, settings.split)
    held_out = [prepare(split, settings.disk_gb, "dev and test") for split in held_out_utterances(language, catalogue)]
    texts = [language.normalise(utterance.text) for utterance in utterances]
    problems = unusable(clips, texts, max_seconds)
    for index in np.flatnonzero(np.any([shared_audio(clips, split) for split in held_out], 0)).tolist():
        problems.setdefault(index, Problem("shared audio", utterances[index].id))
    kept = np.array([index for index in range(len(clips)) if index not in problems], np.int64)
    if settings.hours:
        kept = first_hours(clips, kept, settings.hours, settings.seed)
    dev_texts = [language.normalise(utterance.text) for utterance in held_out[0].utterances]
    dev_problems = unusable(held_out[0], dev_texts, max_seconds)
    dev = first_hours(held_out[0], np.setdiff1d(np.arange(len(dev_texts)), list(dev_problems)), DEV_HOURS, 0)
    for name, usable, found in ((settings.split, kept, problems), (settings.dev_split, dev, dev_problems)):
        if not len(usable) and (must_have_clips or usable is dev):
            example = next(iter(found.values()))
            raise WorkbenchError(
                f"No clip of {name} is usable: {_count(found.values())}. For example {example.id}: "
                f"{example.detail} {example.advice}"
            )
    left_out = [*catalogue.problems, *problems.values(), *dev_problems.values()]
    return TrainingData(
        language,
        clips.select(kept),
        [texts[index] for index in kept],
        held_out[0].select(dev),
        [dev_texts[index] for index in dev],
        held_out,
        held_out_sentences(language, catalogue),
        left_out,
    )


def first_hours(clips: Clips, indices: np.ndarray, hours: float, seed: int) -> np.ndarray:
    """A seeded subset. A smaller one lies inside every larger one."""
    order = np.random.default_rng(seed).permutation(indices)
    seconds = clips.seconds[order]
    return np.sort(order[np.cumsum(seconds) - seconds / 2 <= max(3600 * hours, seconds[:1].sum())])


def within_reach(utterances: Sequence[Utterance], hours: float, seed: int) -> tuple[list[Utterance], list[Utterance]]:
    """About that many hours at random, and the rest. Lengths are judged from a sample, with nothing decoded."""
    order, lengths = np.random.default_rng(seed).permutation(len(utterances)), []
    for one in (utterances[index] for index in order[:LENGTH_SAMPLE]):
        with suppress(WorkbenchError):  # it is reported when it is decoded
            lengths.append((one.end or duration(one.audio)) - one.start)
    count = math.ceil(3600 * hours / np.clip(np.mean(lengths or [0]), 0.1, 30))
    heard, rest = ([utterances[index] for index in np.sort(part)] for part in (order[:count], order[count:]))
    return heard, rest


def _count(problems: Iterable[Problem]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in Counter(problem.kind for problem in problems).most_common())


def announce_left_out(problems: Sequence[Problem], listing: Path) -> None:
    if problems:
        notice(
            f"Left out: {_count(problems)} ({some(problem.id for problem in problems)}). All are listed in {listing}."
        )


def read_sentences(files: Iterable[Path], normalise: Normaliser, held_out: set[str]) -> tuple[list[str], int]:
    """Normalised sentences without those of dev and test, and how many of those there were."""
    openings: dict[tuple[str, ...], list[str]] = {}
    for text in held_out:
        if len(words := normalise.words(text)) >= EMBEDDED_WORDS:
            openings.setdefault(tuple(words[:EMBEDDED_WORDS]), []).append(text)

    def is_held(text: str) -> bool:
        words = normalise.words(text) if openings else []
        starts = openings.keys() & zip(*(words[shift:] for shift in range(EMBEDDED_WORDS)), strict=False)
        return text in held_out or any(held in text for start in starts for held in openings[start])

    sentences, removed = [], 0
    for line in (line for file in files for line in read_lines(file)):
        parts = [text for part in SENTENCE_END.split(line) if part and (text := normalise(part))]
        kept = [text for text in parts if not is_held(text)]
        # One clip can hold several sentences.
        if len(kept) > 1 and is_held(normalise.join(kept)):
            kept = []
        sentences += kept
        removed += len(parts) - len(kept)
    if removed:
        notice(f"Removed {removed} sentences from the extra text, because they are in dev or test.")
    return sentences, removed
