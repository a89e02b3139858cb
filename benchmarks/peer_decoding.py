"""pyctcdecode, and tuning and scoring any peer's decoder."""

import numpy as np
from pyctcdecode import build_ctcdecoder

from benchmarks.common import timed
from workbench.scoring.rates import score_texts

TUNING_BEAM = 16


def pyctcdecode(symbols, folder, words):
    decoder = build_ctcdecoder(["", *symbols[1:]], str(folder / "words.arpa"), words)

    def make(beam, alpha, beta, unknown):
        decoder.reset_params(alpha=float(alpha), beta=float(beta), unk_score_offset=float(unknown))
        return lambda emissions: decoder.decode(emissions, beam, beam_prune_logp=-12, token_min_logp=-7)

    return make, (0.5, 1.5, -2), (0.2, 1, 2)


def measure(decode, emissions, references):
    texts, seconds = timed(lambda: [decode(clip) for clip in emissions])
    score = score_texts(references, texts)
    return {"wer": score.wer, "cer": score.cer, "times_real_time": sum(map(len, emissions)) / 50 / seconds}


def descend(error, point, steps):
    """Coordinate descent, with the steps halved once."""
    errors = {point: error(point)}
    for moves in (np.diag(steps), np.diag(steps) / 2):
        while True:
            for neighbour in (tuple((point + sign * move).round(3).tolist()) for move in moves for sign in (1, -1)):
                errors[neighbour] = errors.get(neighbour) or error(neighbour)
            if (best := min(errors, key=errors.get)) == point:
                break
            point = best
    return point
