"""Scoring a run on a split."""

import os
import time
from collections.abc import Iterator, Sequence

import numpy as np

from workbench import processes
from workbench.corpus.audio import SAMPLE_RATE
from workbench.corpus.folder import split_name
from workbench.corpus.store import Clips, prepare
from workbench.decoding.decoder import Emissions
from workbench.decoding.greedy import greedy_path
from workbench.errors import WorkbenchError
from workbench.files import fingerprint, read_lines
from workbench.language import LanguageLike
from workbench.model import Model
from workbench.pipeline.data import catalogue_of
from workbench.progress import notice, progress_bar, some
from workbench.recognition.recognizer import Recognizer
from workbench.recognition.windows import WHOLE_SECONDS
from workbench.reports.tracking import Tracker
from workbench.run import RunLike
from workbench.scoring.analysis import missed_by_class
from workbench.scoring.evaluation import ANALYSED_UTTERANCES, Evaluation, Result, summarise
from workbench.settings import Overrides
from workbench.text.units import BOUNDARY

CHUNK_CLIPS = 32
# A reference that is wrong by the corpus's own account cannot judge a model.
NOT_SCORED = ("other language", "overlapping speech")


def evaluate(
    run: RunLike, split: str = "test", *, language: LanguageLike | None = None, overrides: Overrides | None = None
) -> Evaluation:
    """Scores every clip of a split and adds the result to the run. Unreadable audio counts as deletions."""
    recognizer = Recognizer(run, overrides)
    processes.join(on_cpu=not recognizer.network.device.is_gpu)
    run, model, corpus = recognizer.run, recognizer.model, recognizer.run.language(language)
    listed = catalogue_of(corpus).split(split)
    scorable = [utterance for utterance in listed if utterance.problem not in NOT_SCORED and utterance.text.strip()]
    if skipped := sorted({one.id for one in listed} - {one.id for one in scorable}):
        notice(f"Not scored, as untranscribed, overlapping or in another language: {some(skipped)}.")
    clips = prepare(scorable, run.settings.train.disk_gb, split)
    unread = [problem for _, problem in clips.audio_problems() if problem.kind != "silent audio"]
    if len(unread) == len(clips):
        raise WorkbenchError(f"No clip of {split} can be scored. {unread[0].detail if unread else ''}")
    if unread:
        notice(f"Audio that cannot be read counts as deletions: {some(f'{one.id} ({one.kind})' for one in unread)}.")
    references = [model.normalise(utterance.text) for utterance in scorable]
    if "phones" in model.units:
        model.pronouncer.cover(word for text in references for word in model.normalise.words(text))
    recognizer.decoder.transcribe(recognizer.network.blanks(2))  # loading is not part of the real-time factor
    started = time.perf_counter()
    results = processes.share_out(lambda own: list(_results(recognizer, clips, references, own)), range(len(clips)))
    seconds = time.perf_counter() - started
    vocabulary = (
        model.language_models.words.index if recognizer.decoder.units.has_boundaries else recognizer.decoder.units.index
    )
    trained_on = (
        set(map(str.rstrip, read_lines(path))) if (path := run.training / "trained-on.txt").is_file() else set()
    )
    if seen := sum(utterance.id in trained_on for utterance in scorable):
        notice(f"{seen} of these clips were trained on, so the score flatters the model.")
    summary = summarise(results, run.settings.text.spaces, vocabulary) | {
        "split": split_name(split),
        "language": run.settings.name,
        "hours": clips.hours,
        "real_time_factor": seconds / max(3600 * clips.hours, 1e-3),
        "not_scored": skipped,
        "unreadable": [problem.id for problem in unread],
        "trained_on": seen,
        "text_rules": fingerprint([run.settings.text.model_dump_json(exclude_defaults=True)]),
        "decode": run.settings.decode.model_dump(mode="json"),
    }
    if "by_phone" not in summary and model.pronouncer.backends:
        summary["by_phone"] = _missed_sounds(model, results)
    evaluation = Evaluation(summary, results)
    processes.on_first(lambda: run.add_evaluation(evaluation))
    if run.settings.tracking.wandb == "online":
        with Tracker(run.training, run.settings, run.record["plan"], "evaluate") as tracker:
            tracker.summarise({split_name(split): {key: summary.get(key) for key in ("wer", "cer", "ser", "per")}})
    return evaluation


def _missed_sounds(model: Model, results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """For a model without a phone head: both texts go through G2P."""
    sample = results[:: -(-len(results) // ANALYSED_UTTERANCES)]
    sides = [
        [model.normalise.words(getattr(result, side)) for result in sample] for side in ("reference", "hypothesis")
    ]
    model.pronouncer.cover(word for side in sides for words in side for word in words)
    said, heard = (
        [[phone for word in words for phone in model.pronouncer(word)[0]] for words in side] for side in sides
    )
    return missed_by_class(said, heard, str)


def clip_emissions(
    recognizer: Recognizer, clips: Clips, indices: Sequence[int], description: str
) -> Iterator[tuple[int, list[Emissions]]]:
    """Each clip's emissions, in the pieces that `transcribe` would cut it into."""
    with progress_bar(None, description, total=len(indices), unit=" clips") as bar:
        for start in range(0, len(indices), CHUNK_CLIPS):
            waveforms = {index: clips.waveform(index) for index in indices[start : start + CHUNK_CLIPS]}
            short = {index: wave for index, wave in waveforms.items() if len(wave) <= WHOLE_SECONDS * SAMPLE_RATE}
            whole = dict(zip(short, recognizer.network.emissions(list(short.values())), strict=True))
            for index, waveform in waveforms.items():
                yield (
                    index,
                    [whole[index]] if index in whole else [piece.emissions for piece in recognizer.pieces(waveform)],
                )
            bar.update(len(waveforms))


def _results(
    recognizer: Recognizer, clips: Clips, references: Sequence[str], indices: Sequence[int]
) -> Iterator[Result]:
    decoder, model = recognizer.decoder, recognizer.model
    for index, pieces in clip_emissions(recognizer, clips, indices, "Scoring"):
        utterance, spoken, heard = clips.utterances[index], None, None
        decoded, greedy = (
            model.normalise.join(filter(None, (decoder.transcribe(piece, greedy) for piece in pieces)))
            for greedy in (False, True)
        )
        if phones := model.units.get("phones"):
            spoken = " ".join(phone for word in phones.words(references[index]) for phone in phones.split(word))
            labels = greedy_path(np.concatenate([piece["phones"] for piece in pieces]))[0]
            heard = " ".join(phones.symbols[label] for label in labels if label != BOUNDARY)
        recording, seconds = os.path.basename(utterance.audio), float(clips.samples[index] / SAMPLE_RATE)
        yield Result(
            utterance.id, references[index], decoded, greedy, utterance.speaker, recording, seconds, spoken, heard
        )
