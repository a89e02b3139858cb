"""The default recipe against the stock one, on the same two cores. Run nothing beside it.

Arguments pick parts. It needs `.ci/install-kenlm && pip install pygtrie && pip install --no-deps pyctcdecode`.
Results are stored by precision, so that only like CPUs are compared.
"""

import logging
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import workbench
from benchmarks import accuracy
from benchmarks.common import CORPORA, ROOT, RUNS, clips, command, language, markdown, publish, results, stored
from benchmarks.peer_decoding import TUNING_BEAM, descend, measure, pyctcdecode
from benchmarks.stock import SAME_LAYERS, SOURCE, Stock
from workbench.acoustic.device import Device
from workbench.decoding.arpa import write_arpa
from workbench.decoding.ngram import SPECIAL, NgramModel
from workbench.scoring.rates import score_texts
from workbench.training.plan import matmul_rate

LEARNING_RATES, BATCH_CLIPS, TUNING_MINUTES = (5e-5, 1e-4, 2e-4, 4e-4), (2, 4), 4
CURVE_POINTS = 2  # in ten minutes
DEVICE = Device.choose("cpu")
PRECISION = "bf16" if DEVICE.bf16 else "fp32"
RATES = ("greedy_cer", "greedy_wer", "cer", "wer")
FLOPS_A_SECOND = 6 * 50 * 90.2e6  # training wav2vec2-base above its convolutions, on a second of audio


def greedy_rates(stock, emissions, references):
    score = score_texts(references, list(map(stock.greedy, emissions)))
    return {"greedy_wer": score.wer, "greedy_cer": score.cer}


def kept(key, measure):
    return stored("peer", f"{PRECISION} {key}", measure)


def best_settings():
    """The peer's learning rate, and then its batch size, by dev CER after a short run."""

    def short_run(rate, batch_clips):
        (waveforms, texts), dev = clips("kichwa", "train-1h"), clips("kichwa", "dev")
        stock = Stock.start(texts, DEVICE)
        stock.train(waveforms, texts, rate, batch_clips, minutes=TUNING_MINUTES)
        return greedy_rates(stock, stock.emissions(dev[0]), dev[1])

    def error(rate, batch_clips):
        return kept(f"tuning {rate} {batch_clips}", lambda: short_run(rate, batch_clips))["greedy_cer"]

    rate = min(LEARNING_RATES, key=lambda rate: error(rate, BATCH_CLIPS[0]))
    return rate, min(BATCH_CLIPS, key=lambda batch_clips: error(rate, batch_clips))


def stock_run(corpus, minutes):
    settings = best_settings()
    (waveforms, texts), dev, test = (clips(corpus, split) for split in ("train-1h", "dev", "test"))
    stock, curve = Stock.start(texts, DEVICE), []

    def watch(seconds):
        if 60 * minutes > seconds >= 600 * (len(curve) + 1) / CURVE_POINTS:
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


def side_by_side(corpus):
    kept(f"peer {corpus} train-1h 10", lambda: stock_run(corpus, 10))
    our_run(corpus, "train-1h", 10)


def our_run(corpus, split, minutes):
    key = f"ours {corpus} {split} {minutes}"
    kept(key, lambda: accuracy.measure(corpus, split, minutes, RUNS / key.replace(" ", "-")))


def throughput():
    def both():
        waveforms, texts = clips("kichwa", "train-10min")
        seconds, heard = Stock.start(texts, DEVICE).train(waveforms, texts, 1e-4, max(BATCH_CLIPS), epochs=5)
        options = [f"--set={key}={value}" for key, value in (SAME_LAYERS | {"train.epochs": 5}).items()]
        with tempfile.TemporaryDirectory() as cache:
            options += ["--train-split", "train-10min", "--source", SOURCE, "--out", RUNS / "throughput"]
            cost = command("train", language("kichwa"), *options, environment={"WORKBENCH_CACHE": cache})
        record = workbench.Run.open(RUNS / "throughput").record
        return {
            "peer": heard / seconds,
            "ours": 3600 * record["hours_heard"] / record["training_seconds"],
            "ours_whole_command": 3600 * record["hours_heard"] / cost["seconds"],
            "ceiling": matmul_rate(DEVICE) / FLOPS_A_SECOND,
        }

    kept("throughput", both)


def an_hour():
    kept("peer kichwa train-1h 60", lambda: stock_run("kichwa", 60))
    our_run("kichwa", "train-1h", 6)
    our_run("kichwa", "train", 60)


def report():
    found, rows = results("peer"), []
    for precision, corpus in product(("bf16", "fp32"), CORPORA):
        peer, ours = (found.get(f"{precision} {side} {corpus} train-1h 10") for side in ("peer", "ours"))
        if peer and ours:
            for side, row in (("peer", peer), ("ours", ours)):
                rows.append([f"{corpus.title()}, {precision}", side, row["epochs"], *map(row["test"].get, RATES)])
            rows.append(["", "ratio", "", *(f"{ours['test'][rate] / peer['test'][rate]:.2f}" for rate in RATES)])
    publish("peer", markdown(["ten minutes", "side", "epochs", "greedy CER", "greedy WER", "CER", "WER"], rows))
    if any(key.startswith(f"{PRECISION} ours") for key in found):
        plot(found)


def plot(found):
    import matplotlib.pyplot as plt

    corpora = [corpus for corpus in CORPORA if f"{PRECISION} ours {corpus} train-1h 10" in found]
    size = (1 + 3 * len(corpora), 3)
    figure, [panels] = plt.subplots(1, len(corpora), figsize=size, sharey=True, squeeze=False, layout="constrained")
    for corpus, panel in zip(corpora, panels, strict=True):
        for side, label, colour in (("peer", "stock recipe", "C1"), ("ours", "workbench", "C0")):
            for key, row in found.items():
                if key.startswith(f"{PRECISION} {side} {corpus} train-1h"):
                    panel.plot(*zip(*row["curve"], strict=True), "o-", color=colour, label=label)
                    label = None
        panel.set(title=f"{corpus.title()}, {PRECISION}", xlabel="minutes", xlim=0, ylim=(0, 30))
    panels[0].set_ylabel("greedy dev CER %")
    panels[0].legend()
    figure.savefig(ROOT / "docs" / "error-against-time.png", dpi=90)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {corpus: partial(side_by_side, corpus) for corpus in CORPORA}
    parts |= {one.__name__: one for one in (throughput, an_hour, report)}
    for name in sys.argv[1:] or parts:
        parts[name]()
