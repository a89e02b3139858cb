"""Training speed on the peer's own model, with all that is above its convolutions trained on both sides."""

from unittest.mock import patch

import workbench
from benchmarks.common import timed
from benchmarks.stock import SOURCE, Stock
from workbench.corpus.audio import load_audio
from workbench.corpus.catalogue import read_catalogue
from workbench.training.features import Features

SAME_LAYERS = {"train.keep_layers": 12, "train.layers": "all", "train.head": "linear", "augment.effects": []}
FLOPS_A_SECOND = 6 * 50 * 90.2e6  # of audio, at 20 ms frames


def our_speed(language, folder, device, epochs, source=SOURCE, pool=False):
    """Times real time, and the clips in a batch. The clock covers the loop, with dev, and caching the convolutions."""
    settings = {"train.epochs": epochs, "train.device": device.where.type, "train.pool": pool, "tracking.wandb": "off"}
    cache, spent = Features.cache, []
    with patch.object(Features, "cache", lambda *given: spent.append(timed(lambda: cache(*given))[1])):
        record = workbench.train(language, folder, source=source, overrides=SAME_LAYERS | settings).record
    batch_clips = round(epochs * record["utterances"] / record["steps"])
    return 3600 * record["hours_heard"] / (record["training_seconds"] + sum(spent)), batch_clips


def stock_speed(language, device, epochs, batch_clips, source=SOURCE):
    clips = read_catalogue(language).split("train")
    waveforms, texts = [load_audio(one.audio) for one in clips], [one.text for one in clips]
    seconds, heard = Stock.start(texts, device, source).train(waveforms, texts, 1e-4, batch_clips, epochs=epochs)
    return heard / seconds
