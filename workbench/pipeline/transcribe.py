"""Transcribing many files, and writing the results where the user wants them."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from workbench import processes
from workbench.corpus.audio import media_files
from workbench.errors import WorkbenchError, suggestion
from workbench.files import StrPath, atomic, refuse_existing, write_text
from workbench.progress import notice, progress_bar
from workbench.recognition.elan_fill import fill_elan
from workbench.recognition.recognizer import Recognizer
from workbench.recognition.speakers import read_rttm
from workbench.recognition.writers import WRITERS

Rendered = str | WorkbenchError
FILES_A_PROCESS = 16  # between two exchanges of results


def format_of(name: str | None, out: StrPath | None, default: str = "txt") -> str:
    """The named format, or else the one that the output's suffix names."""
    suffix = Path(out or "").suffix.lower()[1:]
    name = name or (suffix if suffix in WRITERS else default)
    if name not in WRITERS:
        raise WorkbenchError(f"Unknown format {name!r}. {suggestion(name, WRITERS)}")
    return name


def transcribe_files(
    recognizer: Recognizer,
    paths: Iterable[StrPath],
    format: str | None = None,
    out: StrPath | None = None,
    *,
    rttm: StrPath | None = None,
    **options: Any,
) -> list[str]:
    """Prints transcripts, or writes them to a file or a folder. Returns a message for each file that failed.

    `options` are those of `Recognizer.transcribe`. An ELAN file among `paths` has its empty segments filled.
    """
    processes.join(on_cpu=not recognizer.network.device.is_gpu)
    paths = list(paths)
    files = media_files(paths)
    fills = any(file.suffix.lower() == ".eaf" for file in files)
    name = format_of(format, out, "eaf" if fills else "txt")
    if fills and name != "eaf":
        raise WorkbenchError("An ELAN file is filled in as ELAN: leave out --format.")
    writer, turns = WRITERS[name], read_rttm(Path(rttm)) if rttm else None
    one_file = out is None or (bool(Path(out).suffix) and not Path(out).is_dir())
    if one_file and len(files) > 1 and not writer.holds_many:
        raise WorkbenchError(f"One {name} file holds one recording. Name a folder with --out.")
    targets = dict.fromkeys(files, Path(out or "-")) if one_file else _targets(files, Path(out or ""), writer.suffix)
    if out and one_file:
        processes.on_first(lambda: refuse_existing(Path(out)))
    # People correct transcripts by hand, so none is overwritten. It also lets a stopped command go on.
    todo = processes.from_first([file for file in files if one_file or not targets[file].exists()])
    if len(todo) < len(files):
        notice(
            f"{len(files) - len(todo)} transcripts are in {out} already, and are kept. Delete them to make them again."
        )

    def render(file: Path) -> Rendered:
        try:
            if file.suffix.lower() == ".eaf":
                return fill_elan(recognizer, file, greedy=options.get("greedy", False))
            own = [] if turns is None else turns.get(file.stem) or turns.get(file.name)
            if own is None:
                raise WorkbenchError(f"{file}: {rttm} has no turns for a recording named {file.stem}.")
            return writer.render(
                recognizer.transcribe(file, turns=own, progress=len(todo) == 1, **options), targets[file].parent
            )
        except WorkbenchError as error:
            return error

    failures = []
    with ExitStack() as stack:
        stream = None
        for file, result in progress_bar(_results(render, todo), "Transcribing", total=len(todo), unit=" files"):
            if isinstance(result, WorkbenchError):
                failures.append(str(result))
                if len(files) > 1:
                    notice(f"Skipped {result}")
            elif processes.rank() == 0 and not one_file:
                write_text(targets[file], result)
            elif processes.rank() == 0:
                if stream is None:
                    partial = stack.enter_context(atomic(Path(out))) if out else None
                    stream = stack.enter_context(partial.open("w", encoding="utf-8")) if partial else sys.stdout
                named = name == "txt" and (len(files) > 1 or Path(paths[0]).is_dir())
                stream.write("".join(f"{file}\t{line}\n" for line in result.splitlines()) if named else result)
                stream.flush()
    return failures


def _results(render: Callable[[Path], Rendered], files: Sequence[Path]) -> Iterator[tuple[Path, Rendered]]:
    size = FILES_A_PROCESS * processes.count() if processes.count() > 1 else 1
    for chunk in (files[start : start + size] for start in range(0, len(files), size)):
        yield from zip(chunk, processes.share_out(lambda own: list(map(render, own)), chunk), strict=True)


def _targets(files: Sequence[Path], folder: Path, suffix: str) -> dict[Path, Path]:
    """The folders of the input are kept. `a.wav` beside `a.mp3` keeps its own suffix as well."""
    root = os.path.commonpath([os.path.abspath(file.parent) for file in files])
    inside = {file: folder / os.path.relpath(file, root) for file in files}
    counts = Counter(path.with_suffix("") for path in inside.values())
    return {
        file: path.with_suffix(suffix) if counts[path.with_suffix("")] == 1 else path.with_name(path.name + suffix)
        for file, path in inside.items()
    }
