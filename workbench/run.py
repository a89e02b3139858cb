"""A run folder: what it holds, and how it is opened and written."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regex

from workbench.display import Displayable, Table
from workbench.errors import WorkbenchError
from workbench.files import (
    FORMAT_VERSION,
    StrPath,
    atomic,
    check_format_version,
    read_json,
    read_json_lines,
    reading,
    remove,
    write_json,
    write_json_lines,
)
from workbench.language import SETTINGS_FILE, Language, LanguageLike
from workbench.scoring.evaluation import Evaluation, Result
from workbench.settings import Overrides, Settings, resolve
from workbench.transcripts import write_keyed

if TYPE_CHECKING:
    from workbench.model import Model

RUN_FILE = "run.json"
RUNS_FOLDER = Path("runs")
PACKAGES = ("asr-workbench", "torch", "transformers", "datasets", "numpy", "av", "epitran", "phonemizer")
# What a trained model has fixed. Other settings can change from one command to the next.
FIXED = ("text.", "units.", "g2p.")


@dataclass(frozen=True)
class Run(Displayable):
    """A finished run. `record` is its run.json."""

    folder: Path
    record: dict[str, Any]
    settings: Settings

    @classmethod
    def open(cls, run: RunLike, overrides: Overrides | None = None) -> Run:
        folder = run.folder if isinstance(run, Run) else Path(run)
        if not (file := folder / RUN_FILE).is_file():
            unfinished = (folder / "work").is_dir()
            raise WorkbenchError(
                f"The run {folder} is not finished. Repeat the command that began it."
                if unfinished
                else f"{folder} is not a run: it has no {RUN_FILE}."
            )
        record = read_json(file)
        with reading(file, "a run"):
            check_format_version(record["format"], file)
            values = run.settings.model_dump() if isinstance(run, Run) else record["settings"]
        # A run can come from anyone. Through a link, a command could write outside it, or copy a private file.
        for entry in (*folder.glob("*"), *folder.glob("*/*")):
            if entry.is_symlink() and not entry.resolve().is_relative_to(folder.resolve()):
                raise WorkbenchError(f"{entry} is a link out of its run. Put a copy in its place.")
        settings = resolve(values, overrides, file)
        if fixed := [key for key in overrides or {} if key.startswith(FIXED)]:
            raise WorkbenchError(f"{fixed[0]} is fixed once a model is trained. Train a new run to change it.")
        return cls(folder, record, settings)

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def source(self) -> str:
        """The source model's name without the user's folders, for what gets shared."""
        path = Path(self.record["plan"]["source"])
        return path.name if path.is_absolute() else path.as_posix()

    @property
    def training(self) -> Path:
        return self.folder / "training"

    def language(self, replacement: LanguageLike | None = None) -> Language:
        """The language as this run saw it. A `replacement` supplies the corpus, and no other setting."""
        if replacement is not None:
            other = Language.open(replacement)
            return Language(other.folder, self.settings.model_copy(update={"corpus": other.settings.corpus}))
        folder = (self.folder.resolve() / self.record["language"]).resolve()
        if not (folder / SETTINGS_FILE).is_file():
            raise WorkbenchError(f"The run's language folder, {folder}, is gone. Name it with --language.")
        listed = {corpus.path for corpus in Language.open(folder).settings.corpus}
        return Language(folder, self.settings, writable=listed >= {corpus.path for corpus in self.settings.corpus})

    def load_model(self) -> Model:
        from workbench.model import Model

        return Model.load(self.folder / "model", self.settings)

    def history(self) -> list[dict[str, float]]:
        """Loss and dev error through training."""
        log = self.training / "log.jsonl"
        return list(read_json_lines(log)) if log.is_file() else []

    def evaluation(self, split: str = "test") -> Evaluation | None:
        """The latest one of a split."""
        for file in sorted(self.folder.glob("evaluations/[0-9]*/summary.json"), reverse=True):
            with reading(file, "an evaluation"):
                if (summary := read_json(file))["split"] == split:
                    return Evaluation(
                        summary, [Result(**row) for row in read_json_lines(file.with_name("results.jsonl"))]
                    )
        return None

    def add_evaluation(self, evaluation: Evaluation) -> Path:
        split = regex.sub(r"[^\w-]", "_", evaluation.summary["split"])
        number = 1 + max(
            (int(entry.name[:4]) for entry in self.folder.glob("evaluations/" + "[0-9]" * 4 + "-*")), default=0
        )
        with atomic(target := self.folder / "evaluations" / f"{number:04d}-{split}") as partial:
            write_json(partial / "summary.json", evaluation.summary)
            write_json_lines(partial / "results.jsonl", map(asdict, evaluation.results))
            for side, suffix in ((side, suffix) for side in ("reference", "hypothesis") for suffix in ("txt", "trn")):
                write_keyed(partial / f"{side}.{suffix}", {row.id: getattr(row, side) for row in evaluation.results})
        return target

    def tables(self) -> Iterator[Table]:
        rows = [[name, rates["wer"], rates["cer"]] for name, rates in self.record["dev"].items()]
        yield Table(f"{self.folder}: {self.settings.name}, {self.record['hours']:.2f} h", ["dev", "WER", "CER"], rows)
        figures = self.record["language_model"]
        yield Table("Language models, on dev", [], [[name.replace("_", " "), value] for name, value in figures.items()])


RunLike = Run | StrPath


def relative(target: Path, start: Path) -> str:
    return Path(os.path.relpath(target.resolve(), start.resolve())).as_posix()


def write_run(folder: Path, model: Model, language_folder: Path, parent: Run | None, facts: dict[str, Any]) -> None:
    """run.json comes last: a run is finished once it is there."""
    remove(folder / "model")
    with atomic(folder / "model") as partial:
        model.save(partial)
    record = {
        "format": FORMAT_VERSION,
        "finished": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "language": relative(language_folder, folder),
        "parent": parent and relative(parent.folder, folder),
        "seed": model.settings.train.seed,
        "packages": {name: metadata.version(name) for name in PACKAGES},
        "settings": model.settings.model_dump(mode="json"),
    }
    write_json(folder / RUN_FILE, facts | record)
