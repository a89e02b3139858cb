"""The default recipe against the stock one, on the same two cores. Run nothing beside it.

Arguments pick parts. It needs `.ci/install-kenlm && pip install pygtrie && pip install --no-deps pyctcdecode`.
"""

import logging
import sys
import tempfile
from pathlib import Path

import workbench
from benchmarks import accuracy
from benchmarks.common import CORPORA, ROOT, RUNS, clips, command, language, markdown, publish, results, stored
from benchmarks.decoders import TUNING_BEAM, descend, measure, pyctcdecode
from benchmarks.stock import SAME_LAYERS, SOURCE, Stock
from workbench.acoustic.device import Device
from workbench.decoding.arpa import write_arpa
from workbench.decoding.ngram import SPECIAL, NgramModel
from workbench.scoring.rates import score_texts
from workbench.training.plan import matmul_rate

LEARNING_RATES, TUNING_STEPS, BATCH_CLIPS = (1e-4, 2e-4, 4e-4), 150, 4
CURVE_POINTS = 4
FLOPS_A_SECOND = 6 * 50 * 90.2e6  # training wav2vec2-base above its convolutions, on a second of audio


def greedy_rates(stock, emissions, references):
    score = score_texts(references, list(map(stock.greedy, emissions)))
    return {"greedy_wer": score.wer, "greedy_cer": score.cer}


def best_learning_rate():
    def try_rate(rate):
        (waveforms, texts), dev = clips("kichwa", "train-1h"), clips("kichwa", "dev")
        stock = Stock.start(texts, Device.choose())
        stock.train(waveforms, texts, rate, BATCH_CLIPS, steps=TUNING_STEPS)
        return greedy_rates(stock, stock.emissions(dev[0]), dev[1])

    return min(LEARNING_RATES, key=lambda rate: stored("peer", f"rate {rate}", lambda: try_rate(rate))["greedy_cer"])


def stock_run(corpus, minutes):
    (waveforms, texts), dev, test = (clips(corpus, split) for split in ("train-1h", "dev", "test"))
    stock, curve = Stock.start(texts, Device.choose()), []

    def watch(seconds):
        if seconds >= 60 * minutes * (len(curve) + 1) / CURVE_POINTS:
            curve.append([seconds / 60, greedy_rates(stock, stock.emissions(dev[0]), dev[1])["greedy_cer"]])

    _, heard = stock.train(waveforms, texts, best_learning_rate(), BATCH_CLIPS, minutes=minutes, watch=watch)
    dev, test = ((stock.emissions(waves), references) for waves, references in (dev, test))
    words = NgramModel.from_sentences(map(str.split, dict.fromkeys(texts)), 3)
    with tempfile.TemporaryDirectory() as folder:
        write_arpa(words, Path(folder, "words.arpa"))
        make, start, steps = pyctcdecode(stock.letters, Path(folder), words.vocabulary[len(SPECIAL) :])
        best = descend(lambda point: measure(make(TUNING_BEAM, *point), *dev)["wer"], start, steps)
        rates = measure(make(100, *best), *test) | greedy_rates(stock, *test)
    return {"epochs": heard * 16_000 / sum(map(len, waveforms)), "curve": curve, "test": rates}


def ten_minutes():
    for corpus in CORPORA:
        stored("peer", f"{corpus} 10", lambda: stock_run(corpus, 10))
        accuracy.result(corpus)


def throughput():
    def both():
        waveforms, texts = clips("kichwa", "train-10min")
        seconds, heard = Stock.start(texts, device := Device.choose()).train(
            waveforms, texts, 1e-4, BATCH_CLIPS, epochs=5
        )
        options = [f"--set={key}={value}" for key, value in (SAME_LAYERS | {"train.epochs": 5}).items()]
        with tempfile.TemporaryDirectory() as cache:
            options += ["--train-split", "train-10min", "--source", SOURCE, "--out", RUNS / "throughput"]
            cost = command("train", language("kichwa"), *options, environment={"WORKBENCH_CACHE": cache})
        record = workbench.Run.open(RUNS / "throughput").record
        return {
            "peer": heard / seconds,
            "ours": 3600 * record["hours_heard"] / record["training_seconds"],
            "ours_whole_command": 3600 * record["hours_heard"] / cost["seconds"],
            "ceiling": matmul_rate(device) / FLOPS_A_SECOND,
        }

    stored("peer", "throughput", both)


def an_hour():
    stored("peer", "kichwa 60", lambda: stock_run("kichwa", 60))
    accuracy.result("kichwa", minutes=6)
    accuracy.result("kichwa", "train", 60)


def report():
    theirs, ours = results("peer"), results("accuracy")
    rows = [
        [f"{corpus.title()}, {name}", *(side[rate] for rate in ("greedy_cer", "greedy_wer", "cer", "wer"))]
        for corpus in CORPORA
        if corpus in ours and f"{corpus} 10" in theirs
        for own, peer in [(ours[corpus]["test"], theirs[f"{corpus} 10"]["test"])]
        for name, side in (
            ("peer", peer),
            ("ours", own),
            ("ratio", {key: f"{own[key] / peer[key]:.2f}" for key in own.keys() & peer}),
        )
    ]
    publish("peer", markdown(["ten minutes", "greedy CER", "greedy WER", "CER", "WER"], rows))
    plot(theirs, ours)


def plot(theirs, ours):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(CORPORA), figsize=(10, 3), sharey=True, layout="constrained")
    for corpus, panel in zip(CORPORA, panels, strict=True):
        for label, side, colour in (("stock recipe", theirs, "C1"), ("workbench", ours, "C0")):
            for key, row in side.items():
                if key.startswith(corpus) and " train " not in key:
                    panel.plot(*zip(*row["curve"], strict=True), "o-", color=colour, label=label)
                    label = None
        panel.set(title=corpus.title(), xlabel="minutes", xlim=0, ylim=(0, 30))
    panels[0].set_ylabel("greedy dev CER %")
    panels[0].legend()
    figure.savefig(ROOT / "docs" / "error-against-time.png", dpi=90)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {one.__name__: one for one in (best_learning_rate, ten_minutes, throughput, an_hour, report)}
    for name in sys.argv[1:] or parts:
        parts[name]()
