"""The dashboard of a set of runs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.files import StrPath
from workbench.progress import notice, some
from workbench.reports.dashboard import COLUMNS, describe_run, write_page
from workbench.run import RUN_FILE, RUNS_FOLDER, Run, RunLike
from workbench.settings import Overrides


def dashboard(
    runs: RunLike | Sequence[RunLike] = (),
    out: StrPath = "dashboard.html",
    *,
    split: str = "test",
    audio: int = 0,
    wandb: bool = False,
    overrides: Overrides | None = None,
) -> Path:
    """One page, from each run's latest evaluation of `split`. `audio` embeds that many of its worst clips."""
    given = [runs] if isinstance(runs, Run | str | os.PathLike) else runs or [RUNS_FOLDER]
    folders = {
        run.resolve(): run for one in given for run in _runs_in(one.folder if isinstance(one, Run) else Path(one))
    }
    opened = [Run.open(folder, overrides) for folder in folders.values()]
    root = os.path.commonpath([folder.parent for folder in folders])
    described = [describe_run(run, run.folder.resolve().relative_to(root).as_posix(), split) for run in opened]
    if unscored := [entry["run"] for entry in described if not entry["summary"]]:
        notice(f"Without {split} scores: {some(unscored)}. Run `workbench evaluate` on them.")
    for run, entry in zip(opened, described, strict=True) if audio else ():
        _embed_audio(run, entry["utterances"][:audio], split)
    write_page(described, split, Path(out))
    if wandb:
        _send(opened[0], described, Path(out).parent)
    return Path(out)


def _runs_in(path: Path) -> list[Path]:
    found = [file.parent for depth in range(3) for file in sorted(path.glob("*/" * depth + RUN_FILE))]
    if not found:
        raise WorkbenchError(f"There is no finished run in {path}.")
    return found


def _embed_audio(run: Run, rows: list[dict[str, Any]], split: str) -> None:
    from workbench.corpus.audio import load_segment
    from workbench.corpus.catalogue import read_catalogue
    from workbench.reports.media import clip_media

    utterances = {utterance.id: utterance for utterance in read_catalogue(run.language()).split(split)}
    for row in rows:
        try:
            row |= clip_media(load_segment(*utterances[row["id"]].place))
        except (WorkbenchError, KeyError) as error:
            notice(f"No audio for {row['id']}: {error}")


def _send(first: Run, described: list[dict[str, Any]], folder: Path) -> None:
    from workbench.reports.tracking import Tracker

    everything = first.settings.model_copy(update={"name": "all languages"})
    with Tracker(folder, everything, {}, "dashboard") as tracker:
        tracker.table(
            "runs", COLUMNS, [[entry[column] for column in COLUMNS] for entry in described], charts=["wer", "cer"]
        )
        for key in ("by_speaker", "by_length"):
            groups = [(entry, (entry["summary"] or {}).get(key, {})) for entry in described]
            rows = [
                [entry["run"], entry["language"], name, *rates.values()]
                for entry, own in groups
                for name, rates in own.items()
            ]
            tracker.table(key, ["run", "language", "group", "utterances", "wer", "cer"], rows)
