"""Inspecting a language before training, and with a run's help after."""

from dataclasses import replace

import numpy as np

from workbench.corpus.catalogue import read_catalogue
from workbench.corpus.check import CheckReport, check_corpus
from workbench.corpus.store import prepare
from workbench.corpus.utterance import Problem
from workbench.language import Language, LanguageLike
from workbench.run import RunLike
from workbench.settings import Overrides
from workbench.text.lexicon import Pronouncer

SUSPECTS = 50
SUSPECT_COST = 0.25  # a letter: nats by which the transcript's best path falls short of the model's own


def check(language: LanguageLike, *, run: RunLike | None = None, overrides: Overrides | None = None) -> CheckReport:
    """With a `run`, the transcripts that it disagrees with most are among the problems, worst first."""
    opened = Language.open(language, overrides)
    # A faulty lexicon or rule file should stop this command, not the training.
    Pronouncer(opened.folder, opened.settings.g2p, opened.normalise).validate()
    report = check_corpus(opened)
    return replace(report, problems=report.problems + _suspects(opened, run)) if run else report


def _suspects(language: Language, run: RunLike) -> list[Problem]:
    from workbench.decoding.viterbi import align_labels, shortfall
    from workbench.pipeline.evaluate import clip_emissions
    from workbench.recognition.recognizer import Recognizer

    recognizer, settings = Recognizer(run), language.settings.train
    units, catalogue = recognizer.decoder.speller, read_catalogue(language)
    found = []
    for split in (settings.split, settings.dev_split):
        clips = prepare(catalogue.split(split), settings.disk_gb, split)
        usable = np.setdiff1d(np.arange(len(clips)), [index for index, _ in clips.audio_problems()]).tolist()
        for index, pieces in clip_emissions(recognizer, clips, usable, f"Listening to {split}"):
            utterance, emissions = (clips.utterances[index], np.concatenate([piece[units.kind] for piece in pieces]))
            labels = units.encode(text := recognizer.model.normalise(utterance.text))
            cost = shortfall(emissions, labels, align_labels(emissions, labels)) / (len(text) + 10)
            if cost > SUSPECT_COST:
                heard = recognizer.separator.join(map(recognizer.decoder.transcribe, pieces))
                found.append((cost, Problem("suspect transcript", utterance.id, f"written: {text} | heard: {heard}")))
    return [problem for _, problem in sorted(found, key=lambda pair: -pair[0])[:SUSPECTS]]
