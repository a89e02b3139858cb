"""Choosing the decoder's weights, and calibrating its confidences, on dev."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.decoding.decoder import DEFAULT_CALIBRATION, Decoder, Emissions, Tuning, in_parallel
from workbench.decoding.search import Weights
from workbench.progress import progress_bar
from workbench.scoring.analysis import aligned
from workbench.scoring.rates import Score, score_texts

STEPS = Weights(language=0.2, word_share=0.25, unseen=1.0, word=1.0, letter=0.4)
LOWEST = Weights(language=0.05, word_share=0.02, unseen=-10.0, word=-5.0, letter=-1.0)
HIGHEST = Weights(language=2.5, word_share=0.98, unseen=3.0, word=8.0, letter=4.0)
TRIALS = (24, 16, 16, 12)
PRIOR_STRENGTH = 1.0  # pulls the calibration towards the default when dev has few words


def _errors(score: Score) -> float:
    """Characters count too: they move where words do not, and so make a smoother target."""
    return score.wer + 2 * score.cer


def score_both(decoder: Decoder, emissions: Sequence[Emissions], references: Sequence[str]) -> dict[str, Score]:
    return {name: _score(decoder, emissions, references, name == "greedy") for name in ("greedy", "decoded")}


def _score(decoder: Decoder, emissions: Sequence[Emissions], references: Sequence[str], greedy: bool = False) -> Score:
    texts = in_parallel(lambda clip: decoder.transcribe(clip, greedy), emissions)
    return score_texts(references, texts, decoder.units.normalise.rules.spaces)


def tune(
    decoder: Decoder, emissions: Sequence[Emissions], references: Sequence[str], deadline: float
) -> dict[str, Score]:
    """Sets `decoder.tuning`, and returns the dev scores, `greedy` and `decoded`.

    The first round tries weights around the present ones, and each later one around the mean of the best so far.
    Dev is small and its error surface is rough, so that mean carries over better than the single best point.
    """
    random, centre = np.random.default_rng(0), decoder.tuning.weights or Weights()
    tried: dict[Weights, float] = {}
    for number, trials in enumerate(TRIALS):
        offsets = random.normal(size=(trials // 2, len(centre))) * STEPS * 0.8**number
        points = [centre, *(centre + sign * offset for offset in offsets for sign in (1, -1))]
        for point in progress_bar(points, f"Tuning the decoder, {number + 1} of {len(TRIALS)}", leave=False):
            if time.time() < deadline or not tried:
                weights = Weights(*np.clip(point, LOWEST, HIGHEST).round(3).tolist())
                decoder.tuning = Tuning(weights)
                tried[weights] = _errors(_score(decoder, emissions, references))
        best = sorted(tried, key=tried.__getitem__)[: max(1, min(8, len(tried) // 4))]
        centre = Weights(*np.mean(best, 0).round(3).tolist())
    decoder.tuning = Tuning(centre)
    greedy, decoded = score_both(decoder, emissions, references).values()
    # A closed vocabulary is the user's demand, not a choice to be made on dev.
    if decoder.limits.open_vocabulary and (decoded.wer, decoded.cer) > (greedy.wer, greedy.cer):
        decoder.tuning, decoded = Tuning(None), greedy
    decoder.tuning = replace(decoder.tuning, calibration=_calibrate(decoder, emissions, references))
    return {"greedy": greedy, "decoded": decoded}


def _calibrate(decoder: Decoder, emissions: Sequence[Emissions], references: Sequence[str]) -> list[float]:
    """Logistic regression, by Newton's method, of whether a word is right."""
    evidence, right = [], []
    for words, reference in zip(in_parallel(decoder.decode, emissions), references, strict=True):
        pairs = aligned(decoder.units.normalise.words(reference), [word.text for word in words])
        right += [said == heard for said, heard in pairs if heard]
        evidence += [word.evidence for word in words]
    prior = np.array(DEFAULT_CALIBRATION)
    features, weights = np.reshape(evidence, (-1, len(prior))), np.zeros_like(prior)
    for _ in range(12):
        predicted = 1 / (1 + np.exp(-features @ weights))
        gradient = features.T @ (predicted - right) + PRIOR_STRENGTH * (weights - prior)
        curvature = (features.T * predicted * (1 - predicted)) @ features + PRIOR_STRENGTH * np.eye(len(prior))
        weights -= np.linalg.solve(curvature, gradient)
    return weights.round(4).tolist()
