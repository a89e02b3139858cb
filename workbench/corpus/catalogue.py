"""All of a language's corpora as one list of utterances a split. No audio is decoded here."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from workbench.corpus.folder import CorpusFolder, split_name
from workbench.corpus.readers import huggingface, read_folder
from workbench.corpus.splits import SPLITS_FILE, assign_splits, saved_splits
from workbench.corpus.utterance import Problem, Utterance
from workbench.errors import WorkbenchError, suggestion
from workbench.language import Language
from workbench.settings import CorpusSettings

# Common Voice's clips that nobody has checked, or that failed the check.
UNCHECKED = ("other", "invalidated")
TOO_SMALL = "Under a dozen clips are too few to hold out dev and test data."


def is_held_out(split: str) -> bool:
    return split_name(split.replace("_", "-").partition("-")[0]) in ("dev", "test")


@dataclass(frozen=True)
class Catalogue:
    splits: dict[str, list[Utterance]]
    problems: list[Problem]

    def split(self, name: str) -> list[Utterance]:
        if split_name(name) not in self.splits:
            too_small = split_name(name) in ("dev", "test")
            advice = TOO_SMALL if too_small else suggestion(name, self.splits)
            raise WorkbenchError(f"The corpus has no split {name!r}. {advice}")
        return self.splits[split_name(name)]


def open_folder(language: Language, corpus: CorpusSettings) -> CorpusFolder:
    if corpus.path.startswith(huggingface.HUB_PREFIX):
        return CorpusFolder(language.folder, corpus)
    path = language.path(corpus.path)
    if not path.exists():
        raise WorkbenchError(f"The corpus {path} does not exist. Correct `path` under [[corpus]] in language.toml.")
    return CorpusFolder(path, corpus)


def read_utterances(folder: CorpusFolder) -> Iterable[Utterance]:
    on_hub = folder.settings.path.startswith(huggingface.HUB_PREFIX)
    return huggingface.read_hub(folder) if on_hub else read_folder(folder)


def read_catalogue(language: Language) -> Catalogue:
    splits: dict[str, list[Utterance]] = defaultdict(list)
    problems: list[Problem] = []
    seen: dict[str, str] = {}
    for corpus in language.settings.corpus:
        folder = open_folder(language, corpus)
        own = _by_split(read_utterances(folder), corpus.name, problems)
        if not own:
            raise WorkbenchError(f"{corpus.path} lists no clips.")
        # A later corpus that calls itself training data must not change what earlier runs were scored on.
        _hold_out(own, folder, language, only_train=own.keys() == {"train"} and splits.keys() >= {"dev", "test"})
        for name, utterances in own.items():
            splits[name] += utterances
        problems += folder.unread
        if len(language.settings.corpus) > 1:
            for utterance in (utterance for utterances in own.values() for utterance in utterances):
                if seen.setdefault(utterance.id, corpus.path) != corpus.path:
                    raise WorkbenchError(
                        f"The id {utterance.id!r} is in both {seen[utterance.id]} and {corpus.path}. "
                        "Give the second [[corpus]] a `name`, which is put before its ids."
                    )
    return Catalogue(dict(splits), problems)


def _by_split(utterances: Iterable[Utterance], prefix: str, problems: list[Problem]) -> dict[str, list[Utterance]]:
    splits: dict[str, dict[str, Utterance]] = defaultdict(dict)
    for utterance in utterances:
        if prefix:
            utterance.id = f"{prefix}/{utterance.id}"
        members = splits[utterance.split]
        if first := members.get(utterance.id):
            if (first.place, first.text) == (utterance.place, utterance.text):
                problems.append(Problem("duplicate", utterance.id, "It is listed twice, and used once."))
                continue
            problems.append(Problem("duplicate", utterance.id, f"{first.text!r} and {utterance.text!r} share it."))
            while utterance.id in members:
                utterance.id += "+"
        members[utterance.id] = utterance
    return {name: list(members.values()) for name, members in splits.items()}


def _hold_out(splits: dict[str, list[Utterance]], folder: CorpusFolder, language: Language, only_train: bool) -> None:
    """Makes sure that `train`, `dev` and `test` exist, from the corpus's own splits where it has them."""
    for name in ("dev", "test"):
        if name not in splits and (parts := [part for part in splits if part.startswith(name) and is_held_out(part)]):
            splits[name] = [utterance for part in parts for utterance in splits[part]]
    sources = ["train", ""] if "train" in splits else [n for n in splits if not is_held_out(n) and n not in UNCHECKED]
    pool: dict[str, Utterance] = {}
    for utterance in (utterance for name in sources for utterance in splits.get(name, [])):
        if pool.setdefault(utterance.id, utterance).place != utterance.place:  # two listings that each count from one
            renamed = replace(utterance, id=f"{utterance.split}/{utterance.id}")
            pool[renamed.id] = renamed
    splits.pop("", None)
    splits.pop("train", None)
    missing = [name for name in ("test", "dev") if name not in splits]

    def recording_of(utterance: Utterance) -> str:
        # Audio unpacked into the cache has no lasting path.
        inside = folder.relative(utterance.audio)
        stem = folder.id_of(inside if not os.path.isabs(inside) else os.path.basename(inside))
        whole = utterance.end is None and os.path.isabs(inside)
        return utterance.id if whole or not inside else f"{folder.settings.name}/{stem}".removeprefix("/")

    file = language.folder / SPLITS_FILE
    assigned = {}
    if only_train:
        assigned = saved_splits(file)
    elif missing:
        assigned = assign_splits(list(pool.values()), recording_of, missing, file, language.writable)
    for utterance in pool.values():
        splits.setdefault(assigned.get(utterance.id, "train"), []).append(utterance)
