"""The files of one corpus, and how a reference to audio finds its file."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import regex

from workbench.corpus.audio import MEDIA_SUFFIXES
from workbench.corpus.utterance import Problem
from workbench.errors import WorkbenchError
from workbench.files import files_under
from workbench.progress import some
from workbench.settings import CorpusSettings
from workbench.text.normalise import nfc

SPLIT_ALIASES = {"training": "train", "testing": "test", "eval": "test", "evaluation": "test"} | dict.fromkeys(
    ["val", "valid", "validation", "development", "devel"], "dev"
)
SPLIT_WORDS = {"train", "dev", "test", *SPLIT_ALIASES}
FILLER_WORDS = {"manifest", "cuts", "supervisions", "metadata", "data", "set", "split"}
SHARD_NUMBER = regex.compile(r"-\d{5}-of-\d{5}.*")


def split_name(name: str) -> str:
    """A file, folder or cell as the name of a split: `Validation` is `dev`, `train_manifest` is `train`."""
    name = SHARD_NUMBER.sub("", name.strip().lower())
    words = [word for word in regex.split(r"[-_. ]", name) if word not in FILLER_WORDS]
    if words and words[-1] in SPLIT_WORDS and not SPLIT_WORDS.intersection(words[:-1]):
        return SPLIT_ALIASES.get(words[-1], words[-1])
    return name


def _key(name: str) -> str:
    return nfc(name).lower()


class CorpusFolder:
    """`path` is the corpus: a folder, or one file in a folder."""

    def __init__(self, path: Path, settings: CorpusSettings) -> None:
        self.path = path
        self.root = path if path.is_dir() else path.parent
        self.settings = settings
        self.unread: list[Problem] = []

    @cached_property
    def files(self) -> list[Path]:
        return files_under(self.path)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.name.lower().endswith(suffixes)]

    def pass_over(self, file: Path, why: str) -> None:
        """Records a file that gave nothing, so that it is reported."""
        self.unread.append(Problem("not read", self.relative(file), why))

    def relative(self, path: str | Path) -> str:
        path = os.fspath(path)
        prefix = os.path.join(self.root, "")
        return (path[len(prefix) :] if path.startswith(prefix) else path).replace(os.sep, "/")

    def id_of(self, path: str | Path) -> str:
        return nfc(os.path.splitext(self.relative(path))[0])

    def split_of(self, file: Path, *, listing: bool = False) -> str:
        """The split that a file's folders name. A `listing` of many clips can name one itself."""
        folders = [split_name(part) for part in file.parent.relative_to(self.root).parts]
        own = [split_name(file.name.partition(".")[0])] if listing else []
        named = [name for name in (*own, *folders) if regex.match(r"(train|dev|test)(?!\p{L})", name)]
        return next(iter(named + own), "")

    def find_audio(self, reference: str, beside: str | Path) -> str:
        """The file that a transcript in the folder `beside` means, or its likeliest path if it is missing."""
        reference = reference.strip().replace("\\", "/")
        for base in (beside, f"{beside}/clips", self.root):
            if os.path.isfile(path := os.path.join(base, reference)):
                return os.path.normpath(path)
        # Corpora get moved, converted and renamed in another case, so the name alone has to do.
        name = unquote(reference) if reference.startswith("file:") else reference
        stem, suffix = os.path.splitext(name := name.rpartition("/")[2])
        found = self._media.get(_key(stem if suffix.lower() in MEDIA_SUFFIXES else name), [])
        wanted = os.path.normpath(os.path.join(beside, reference))
        return self._nearest(found, wanted) if found else wanted

    def _nearest(self, candidates: list[str], wanted: str) -> str:
        if len(candidates) == 1:
            return candidates[0]
        folders = set(_key(wanted).split(os.sep)[:-1])

        def closeness(path: str) -> tuple[bool, int]:
            parts = _key(path).split(os.sep)
            return os.path.dirname(path) == os.path.dirname(wanted), len(folders.intersection(parts[:-1]))

        best = max(map(closeness, candidates))
        nearest = [path for path in candidates if closeness(path) == best]
        if len({os.path.dirname(path) for path in nearest}) > 1:
            raise WorkbenchError(
                f"{self.relative(wanted)} could be any of {some(map(self.relative, nearest))}. "
                "Give its full path, or put it beside its transcript."
            )
        # A video with its sound track saved beside it: the lossless file is the one to take.
        return min(nearest, key=lambda path: not path.lower().endswith((".wav", ".flac")))

    @cached_property
    def _media(self) -> dict[str, list[str]]:
        by_stem = defaultdict(list)
        for file in self.files if self.path == self.root else files_under(self.root):
            stem, suffix = os.path.splitext(file.name)
            if suffix.lower() in MEDIA_SUFFIXES:
                by_stem[_key(stem)].append(str(file))
        return by_stem
