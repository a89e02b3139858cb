"""Holding out dev and test data where a corpus has not, and never changing its mind."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.corpus.records import seconds
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.files import fingerprint, write_table
from workbench.progress import notice
from workbench.tables import read_table

SPLITS_FILE = "splits.tsv"
HEADER = ["id", "split", "speaker", "recording", "start", "end"]
SPLITS = ("test", "dev", "train")
HELD_OUT_SHARE = 0.1  # each of dev and test
HELD_OUT_CHARACTERS = 250_000  # about five hours: more makes a score slower, not surer
SPEAKERS_FOR_SPEAKER_SPLIT = 6


@dataclass(frozen=True, slots=True)
class Assignment:
    split: str
    speaker: str
    recording: str
    start: float
    end: float | None
    notes: Sequence[str] = ()  # the cells of columns that the user has added


def assign_splits(
    pool: Sequence[Utterance],
    recording_of: Callable[[Utterance], str],
    held_out: Sequence[str],
    file: Path,
    writable: bool = True,
) -> dict[str, str]:
    """The split of each id in `pool`, extending `file` with those that it lacks."""
    header, saved = _load(file)
    splits = {utterance.id: saved[utterance.id].split for utterance in pool if utterance.id in saved}
    new = [utterance for utterance in pool if utterance.id not in saved]
    if not new:
        return splits
    by_speaker = len({utterance.speaker for utterance in pool} - {""}) >= SPEAKERS_FOR_SPEAKER_SPLIT
    splits |= _inherit(new, saved, recording_of, by_speaker)
    groupings: dict[str, Callable[[Utterance], str]] = {
        "speaker": lambda utterance: utterance.speaker or recording_of(utterance),
        "recording": recording_of,
        "utterance": lambda utterance: utterance.id,
    }
    levels = list(groupings)[0 if by_speaker else 1 :]
    for level in levels:
        attempt = _fill(pool, splits, groupings[level], held_out)
        if (sizes := Counter(attempt.values())).keys() >= {*held_out, "train"}:
            break
    else:
        notice(f"{len(pool)} clips are too few to hold out {' and '.join(held_out)} data. Add more.")
    if level != levels[0]:
        notice(f"No {levels[0]} is small enough to hold out, so scores will flatter new {levels[0]}s.")
    if not writable:
        return attempt
    notice(f"Split by {level}: {', '.join(f'{sizes[name]} {name}' for name in SPLITS)}. Kept in {file}.")
    for utterance in new:
        saved[utterance.id] = Assignment(
            attempt[utterance.id], utterance.speaker, recording_of(utterance), utterance.start, utterance.end
        )
    rows = (
        (name, row.split, row.speaker, row.recording, row.start, row.end, *row.notes) for name, row in saved.items()
    )
    write_table(file, header, rows)
    return attempt


def saved_splits(file: Path) -> dict[str, str]:
    return {name: row.split for name, row in _load(file)[1].items()}


def _load(file: Path) -> tuple[list[str], dict[str, Assignment]]:
    if not file.is_file():
        return HEADER, {}
    rows = read_table(file, lambda cells: {"id", "split"} <= {cell.lower() for cell in cells})
    if not (header := next(rows, (0, []))[1]):
        raise WorkbenchError(f"{file}: it needs a header with the columns id and split.")
    names, saved = [name.lower() for name in header], {}
    others = [column for column, name in enumerate(names) if name not in HEADER]
    for number, cells in rows:
        cells += [""] * (len(names) - len(cells))
        name, split, speaker, recording, start, end = (
            cells[names.index(own)] if own in names else "" for own in HEADER
        )
        where, split = f"{file}, line {number}", split.lower()
        if split not in SPLITS:
            raise WorkbenchError(f"{where}: the split must be train, dev or test.")
        notes = (*(cells[column] for column in others), *cells[len(names) :])
        saved[name] = Assignment(split, speaker, recording, seconds(start, where) or 0.0, seconds(end, where), notes)
    return HEADER + [header[column] for column in others], saved


def _inherit(
    new: Sequence[Utterance], saved: dict[str, Assignment], recording_of: Callable[[Utterance], str], by_speaker: bool
) -> dict[str, str]:
    """A clip that was cut again, or added to a held-out speaker or recording, goes where those went."""
    of_speaker, of_recording = defaultdict(set), defaultdict(set)
    held_out = defaultdict(list)
    for row in saved.values():
        of_speaker[row.speaker].add(row.split)
        of_recording[row.recording].add(row.split)
        if row.split != "train":
            held_out[row.recording].append(row)
    inherited = {}
    for utterance in new:
        recording = recording_of(utterance)
        overlapped = {
            row.split
            for row in held_out.get(recording, [])
            if (row.end is None or utterance.start < row.end) and (utterance.end is None or row.start < utterance.end)
        }
        group = of_speaker[utterance.speaker] if by_speaker and utterance.speaker else of_recording[recording]
        if overlapped or len(group) == 1:
            inherited[utterance.id] = min(overlapped or group, key=SPLITS.index)
    return inherited


def _fill(
    pool: Sequence[Utterance], fixed: dict[str, str], group_of: Callable[[Utterance], str], held_out: Sequence[str]
) -> dict[str, str]:
    """Gives whole groups to the held-out splits while they have room. Characters stand in for seconds."""
    sizes: Counter[str] = Counter()
    groups: dict[str, list[Utterance]] = defaultdict(list)

    def size(utterance: Utterance) -> int:
        return 0 if utterance.problem else len(utterance.text)

    for utterance in pool:
        if utterance.id in fixed:
            sizes[fixed[utterance.id]] += size(utterance)
        else:
            groups[group_of(utterance)].append(utterance)
    total = sum(map(size, pool))
    room = min(HELD_OUT_SHARE * total, HELD_OUT_CHARACTERS)
    splits = dict(fixed)
    for name in sorted(groups, key=lambda name: fingerprint([name])):
        group_size = sum(map(size, groups[name]))
        split = min(held_out, key=sizes.__getitem__)
        # Few, large groups rarely add up to a tenth exactly.
        fits = sizes[split] < room and 0 < group_size <= 1.2 * room - sizes[split]
        split = split if fits else "train"
        sizes[split] += group_size
        splits.update((utterance.id, split) for utterance in groups[name])
    if any(sizes[split] < room / 5 for split in held_out) and not fixed and len(groups) < len(pool):
        return dict.fromkeys(splits, "train")  # too little to score on: the caller tries finer groups
    return splits
