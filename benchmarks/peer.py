"""The default recipe against the stock one, on the same two cores. Run nothing beside it.

It needs `.ci/install-kenlm && pip install pygtrie && pip install --no-deps pyctcdecode`.
"""

import argparse
import logging
import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import workbench
from benchmarks import accuracy, peer_report
from benchmarks.common import CORPORA, RUNS, clips, stored
from benchmarks.peer_decoding import TUNING_BEAM, descend, measure, pyctcdecode
from benchmarks.stock import Stock
from benchmarks.throughput import FLOPS_A_SECOND, our_speed, stock_speed
from workbench.acoustic.device import Device
from workbench.corpus.audio import write_wav
from workbench.decoding.arpa import write_arpa
from workbench.decoding.ngram import SPECIAL, NgramModel
from workbench.files import write_table
from workbench.scoring.rates import score_texts
from workbench.training.plan import matmul_rate

LEARNING_RATES, BATCH_CLIPS, TUNING_MINUTES = (5e-5, 1e-4, 2e-4, 4e-4), (2, 4), 4
THROUGHPUT_CLIPS, THROUGHPUT_EPOCHS = 24, 5
DEVICE = Device.choose("cpu")


def greedy_rates(stock, emissions, references):
    score = score_texts(references, list(map(stock.greedy, emissions)))
    return {"greedy_wer": score.wer, "greedy_cer": score.cer}


def short_run(rate, batch_clips):
    (waveforms, texts), dev = clips("kichwa", "train-1h"), clips("kichwa", "dev")
    stock = Stock.start(texts, DEVICE)
    stock.train(waveforms, texts, rate, batch_clips, minutes=TUNING_MINUTES)
    return greedy_rates(stock, stock.emissions(dev[0]), dev[1])


def stock_run(corpus, minutes, settings):
    (waveforms, texts), dev, test = (clips(corpus, split) for split in ("train-1h", "dev", "test"))
    stock, curve = Stock.start(texts, DEVICE), []
    due = [minutes * share for share in (0.5, 0.25, 0.1) if minutes * share >= 5]

    def watch(seconds):
        if due and seconds / 60 >= due[-1]:
            due.pop()
            curve.append([seconds / 60, greedy_rates(stock, stock.emissions(dev[0]), dev[1])["greedy_cer"]])

    seconds, heard = stock.train(waveforms, texts, *settings, minutes=minutes, watch=watch)
    dev, test = ((stock.emissions(waves), references) for waves, references in (dev, test))
    curve.append([seconds / 60, greedy_rates(stock, *dev)["greedy_cer"]])
    words = NgramModel.from_sentences(map(str.split, dict.fromkeys(texts)), 3)
    with tempfile.TemporaryDirectory() as folder:
        write_arpa(words, Path(folder, "words.arpa"))
        make, start, steps = pyctcdecode(stock.letters, Path(folder), words.vocabulary[len(SPECIAL) :])
        best = descend(lambda point: measure(make(TUNING_BEAM, *point), *dev)["wer"], start, steps)
        rates = measure(make(100, *best), *test) | greedy_rates(stock, *test)
    return {"epochs": heard * 16_000 / sum(map(len, waveforms)), "curve": curve, "test": rates}


def like_clips(folder):
    """A language of Kichwa clips of nearly one length, so that the peer loses nothing to padding."""
    ordered = sorted(zip(*clips("kichwa", "train-1h"), strict=True), key=lambda clip: len(clip[0]))
    splits, rows = ["train"] * THROUGHPUT_CLIPS + ["dev", "test"], []
    for number, (split, (waveform, text)) in enumerate(zip(splits, ordered[len(ordered) // 2 :], strict=False)):
        write_wav(folder / "clips" / f"{number}.wav", waveform)
        rows.append([f"{number}.wav", split, text])
    write_table(folder / "clips" / "clips.tsv", ["path", "split", "sentence"], rows)
    return workbench.add(folder / "language", folder / "clips")


def speeds():
    with tempfile.TemporaryDirectory() as name:
        language, found = like_clips(Path(name)), {"ceiling": matmul_rate(DEVICE) / FLOPS_A_SECOND}
        for side, pool in (("pooled", True), ("ours", False)):
            with patch.dict(os.environ, WORKBENCH_CACHE=str(Path(name, f"cache-{side}"))):
                found[side], batch_clips = our_speed(language, Path(name, side), DEVICE, THROUGHPUT_EPOCHS, pool=pool)
        return found | {"peer": stock_speed(language, DEVICE, THROUGHPUT_EPOCHS, batch_clips)}


@dataclass
class Machine:
    name: str
    tuned_on: str

    def peer_settings(self):
        """The learning rate, and then the batch size, by dev CER after a short run."""

        def error(*settings):
            key = "{}: tuning {} {}".format(self.tuned_on, *settings)
            return stored("peer", key, partial(short_run, *settings))["greedy_cer"]

        rate = min(LEARNING_RATES, key=lambda rate: error(rate, BATCH_CLIPS[0]))
        return rate, min(BATCH_CLIPS, key=partial(error, rate))

    def peer(self, corpus, minutes):
        key = f"{self.name}: peer {corpus} train-1h {minutes}"
        stored("peer", key, lambda: stock_run(corpus, minutes, self.peer_settings()))

    def ours(self, corpus, split, minutes):
        folder = RUNS / "peer" / self.name / f"{corpus}-{split}-{minutes}"
        key = f"{self.name}: ours {corpus} {split} {minutes}"
        stored("peer", key, partial(accuracy.measure, corpus, split, minutes, folder))

    def run(self, part):
        match part:
            case "throughput":
                stored("peer", f"{self.name}: throughput", speeds)
            case "catching_up":
                self.peer("kichwa", 60)
                self.ours("kichwa", "train-1h", 6)
            case "all_data":
                self.ours("kichwa", "train", 60)
            case "report":
                peer_report.publish_all()
            case corpus:
                self.peer(corpus, 10)
                self.ours(corpus, "train-1h", 10)


if __name__ == "__main__":
    parts = [*CORPORA, "throughput", "catching_up", "all_data", "report"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", help="a name for this CPU; only results under one name are compared")
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--tuned-on", help="another machine, whose stored tuning of the peer is to be used")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in options.parts or parts:
        Machine(options.machine, options.tuned_on or options.machine).run(part)
