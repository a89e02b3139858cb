"""Checks the CUDA path and times it against the stock recipe, with random weights of the real widths and no download.

With `--device cpu` it checks itself: the CPU in its default precision stands in for the GPU.
"""

import argparse
import contextlib
import copy
import gc
import io
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import transformers

import workbench
from benchmarks.throughput import our_speed, stock_speed
from workbench.acoustic.device import Device
from workbench.acoustic.network import Architecture, Network
from workbench.acoustic.sources import Source
from workbench.corpus.audio import write_wav
from workbench.files import write_json, write_text
from workbench.training import loop
from workbench.training.batches import Target
from workbench.training.optimizer import Optimizer
from workbench.training.plan import Plan
from workbench.training.step import Example, Gradients

TOLERANCE = 0.03  # of a probability, in bf16
GRADIENT_TOLERANCE = 0.05  # of its length
LEARNT = 0.8  # the loss must fall to this share of its first value
LAYERS = 2
SIZES = {"encoder_layers": LAYERS, "d_model": 768, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}


def random_models():
    parakeet = transformers.ParakeetCTCConfig(encoder_config={"num_hidden_layers": LAYERS})
    yield "whisper", transformers.WhisperModel(transformers.WhisperConfig(**SIZES, decoder_layers=0))
    yield "wav2vec2", transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(num_hidden_layers=LAYERS))
    yield "parakeet", transformers.ParakeetForCTC(parakeet)


def tone_corpus(folder, clips, fewest_words, most_words):
    """Each letter is a tone. As in real speech, hardly two clips have the same length."""
    random, time = np.random.default_rng(0), np.arange(2400) / 16_000
    for number in range(clips):
        words = random.integers(fewest_words, most_words, endpoint=True)
        text = " ".join("".join(random.permutation(list("abcde"))[:3]) for _ in range(words))
        tones = [
            np.sin(2 * np.pi * (300 + 450 * " abcde".index(letter)) * time) * np.hanning(len(time)) for letter in text
        ]
        sound = np.pad(0.5 * np.concatenate(tones), (0, random.integers(4 * len(time))))
        write_wav(folder / f"{number}.wav", sound + random.normal(0, 0.003, len(sound)))
        write_text(folder / f"{number}.txt", text)
    return folder


def network_of(source):
    architecture = Architecture({"graphemes": 30}, [256, 5, 3], False, None)
    return Network(Source.fetch(str(source)).load(LAYERS)[0], architecture)


def noise(*sizes):
    return [np.random.default_rng(size).normal(0, 0.1, size).astype(np.float32) for size in sizes]


def disagreement(source, device):
    network, waveforms = network_of(source), noise(9000, 16_100, 50_000)
    on_cpu, on_device = (network.place(one).emissions(waveforms) for one in (Device.choose("cpu", "fp32"), device))
    return max(
        np.abs(np.exp(one["graphemes"]) - np.exp(two["graphemes"])).max()
        for one, two in zip(on_cpu, on_device, strict=True)
    )


def gradient_disagreement(source, device, plan):
    """The worst relative distance from the CPU's gradient, over a few batches."""
    network, data = network_of(source), SimpleNamespace(masking=0.1, targets={"graphemes": Target(None)})
    batches = [
        [Example(row, data, len(wave), wave, {"graphemes": [2 + row, 5]}) for row, wave in enumerate(noise(*sizes))]
        for sizes in ([23_000, 21_000], range(9000, 9900, 100), [22_500, 16_000], range(9100, 9600, 50))
    ]

    def gradients(where):
        own = copy.deepcopy(network).place(where, 0)
        compute = Gradients(own, optimizer := Optimizer(own.trained_parameters(), plan), 0, 0.1, 1)
        for step, examples in enumerate(batches):
            compute(examples, step, 10)
            yield optimizer.gradient.to("cpu", copy=True)

    pairs = zip(gradients(device), gradients(Device.choose("cpu", "fp32")), strict=True)
    return float(np.max([one.dist(true) / true.norm() for one, true in pairs]))


def survives_little_memory(language, folder, source):
    """Really runs out: a batch needs several times what the process may take."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1.2e9) / torch.cuda.mem_get_info()[1])
    settings = {"train.steps": 12, "train.layers": "all", "train.batch_seconds": 500, "tracking.wandb": "off"}
    with contextlib.redirect_stderr(io.StringIO()) as said:
        run = workbench.train(language, folder, source=source, overrides=settings)
    torch.cuda.set_per_process_memory_fraction(1.0)
    print(*(measures := re.findall("Out of memory.*", said.getvalue())), sep="\n")
    return bool(measures) and run.record["steps"] == 12


def throughput(language, folder, device, epochs):
    """Times real time, ours and the peer's, training all of a wav2vec2-base above its convolutions."""
    transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config()).save_pretrained(source := folder / "base")
    write_json(source / "vocab.json", {"<pad>": 0, "|": 1})
    ours, batch_clips = our_speed(language, folder / "run", device, epochs, source)
    return ours, stock_speed(language, device, epochs, batch_clips, source)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--clips", type=int, default=1500, help="of two to eleven seconds, for the throughput")
    parser.add_argument("--epochs", type=int, default=5)
    options, failed = parser.parse_args(), False
    device = Device.choose(options.device)
    torch.manual_seed(0)
    loop.SILENT = 0  # a random encoder can learn without writing anything yet
    with tempfile.TemporaryDirectory() as name:
        language = workbench.add(Path(name, "language"), tone_corpus(Path(name, "corpus"), 100, 2, 2))
        for family, model in random_models():
            model.save_pretrained(source := Path(name, family))
            settings = {
                "train.device": options.device,
                "train.steps": options.steps,
                "train.layers": "all",
                "tracking.wandb": "off",
            }
            run = workbench.train(
                language, Path(name, f"run-{family}"), source=source, overrides=settings | {"train.batch_seconds": 6}
            )
            gap, losses = disagreement(source, device), [point["loss"] for point in run.history()]
            first, last = losses[0], losses[-1]
            workbench.evaluate(run, overrides={"train.device": options.device})
            speed = 3600 * run.record["hours_heard"] / run.record["training_seconds"]
            print(
                f"{family} on {device}: {gap:.4f} from the CPU; loss {first:.2f} to {last:.2f}; {speed:.0f} x real time"
            )
            distance = gradient_disagreement(source, device, Plan(**run.record["plan"]))
            print(f"  its gradient is {distance:.3f} from the CPU's")
            failed |= not (gap < TOLERANCE and distance < GRADIENT_TOLERANCE and last < LEARNT * first)
        longer = workbench.add(Path(name, "longer"), tone_corpus(Path(name, "clips"), options.clips, 3, 17))
        ours, peer = throughput(longer, Path(name), device, options.epochs)
        print(f"Training wav2vec2-base: {ours:.2f} x real time, and the stock recipe {peer:.2f}: {ours / peer:.2f} x.")
        if device.is_gpu:
            failed |= not survives_little_memory(longer, Path(name, "short"), Path(name, "whisper"))
    raise SystemExit(int(failed or ours < 2 * peer))


if __name__ == "__main__":
    main()
