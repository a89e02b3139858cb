"""Long recordings, streaming, keyword search and alignment, with the runs of `benchmarks.accuracy`.

Arguments pick measurements.
"""

import random
import sys
import wave
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

import workbench
from benchmarks.common import RUNS, clips, command, language, rates, stored, timed
from workbench.corpus.audio import to_pcm
from workbench.corpus.catalogue import read_catalogue
from workbench.scoring.rates import score_texts


def wer(references, text):
    return score_texts([" ".join(references)], [text]).wer


def joined():
    waveforms, texts = clips("kichwa", "test")
    transcript = workbench.Recognizer(RUNS / "kichwa").transcribe(np.concatenate(waveforms))
    return {"one_by_one": rates(RUNS / "kichwa")["wer"], "joined": wer(texts, transcript.text)}


def ten_hours():
    """With the Whisper base run of `benchmarks.choices`, which gets through it three times sooner."""
    pcm, path = to_pcm(np.concatenate(clips("kichwa", "test")[0])), RUNS / "ten-hours.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        while file.tell() < 10 * 3600 * 16_000:
            file.writeframes(pcm)
    cost = command("transcribe", RUNS / "choices" / "kichwa-graphemes", path, "--format", "srt")
    path.unlink()
    return cost


def streaming():
    torch.set_num_threads(1)
    waveforms, texts = (part[:40] for part in clips("kichwa", "test"))
    samples, recognizer = np.concatenate(waveforms), workbench.Recognizer(RUNS / "kichwa")
    result = {"audio_seconds": len(samples) / 16_000, "offline_wer": wer(texts, recognizer.transcribe(samples).text)}
    stream = recognizer.stream()
    updates, seconds = timed(
        lambda: [stream.feed(samples[start : start + 1600]) for start in range(0, len(samples), 1600)]
    )
    delays = [(number + 1) / 10 - word.end for number, update in enumerate(updates) for word in update.words]
    text = " ".join(word.word for update in [*updates, stream.finish()] for word in update.words)
    latency = dict(zip(("median_delay", "delay_95"), np.quantile(delays, [0.5, 0.95]), strict=True))
    return result | latency | {"wer": wer(texts, text), "times_real_time": len(samples) / 16_000 / seconds}


def keywords():
    """A hit is right if its clip's reference holds the keyword, with or without affixes."""
    recognizer, opened = workbench.Recognizer(RUNS / "luganda"), workbench.Language.open(language("luganda"))
    references = {one.audio: opened.normalise(one.text) for one in read_catalogue(opened).split("test")}
    known, chance = recognizer.model.language_models.words.index, random.Random(0)
    words = sorted({word for text in references.values() for word in text.split() if len(word) >= 5})
    chosen = [word for seen in (True, False) for word in chance.sample([w for w in words if (w in known) == seen], 25)]
    truth = {(word, path) for word in chosen for path, text in references.items() if word in text}
    (_, first), (hits, second) = (timed(lambda: recognizer.search(references, chosen, 0.2)) for _ in range(2))
    scores = {(hit.keyword, hit.path): hit.score for hit in sorted(hits, key=lambda hit: hit.score)}
    rates(RUNS / "luganda")
    heard = dict(zip(references, (one.hypothesis for one in recognizer.run.evaluation().results), strict=True))

    def point(found):
        return {"false_alarms": len(found - truth), "recall": 100 * len(found & truth) / len(truth)}

    def above(threshold):
        return {pair for pair, score in scores.items() if score >= threshold}

    transcript = point({(word, path) for word in chosen for path, text in heard.items() if word in text})
    level = max(
        (point(above(score)) for score in {2, *scores.values()}),
        key=lambda one: (one["false_alarms"] <= transcript["false_alarms"], one["recall"]),
    )
    curve = {threshold: point(above(threshold)) for threshold in (1, 0.8, 0.7, 0.6, 0.5, 0.4)}
    return {
        "occurrences": len(truth),
        "transcript": transcript,
        "level": level,
        "curve": curve,
        "search_seconds": [first, second],
    }


# The letters of festvox-ru's phones, near enough to pair each phone with a letter of the text.
RUSSIAN = dict(zip("абвгдеёжзийклмнопрстуфхцчшщыэюя", "abvgdeozzijklmnaprstufhccssyeua", strict=True))


def lab_boundaries(lab, words):
    """Each word's start and end, where both its edge letters are paired with phones."""
    rows = [line.split() for line in lab.read_text().splitlines()[1:]]
    ends = [float(row[0]) for row in rows]
    phones = [
        (row[2][0].replace("o", "a"), start, end)
        for row, start, end in zip(rows, [0, *ends], ends, strict=False)
        if row[2] != "pau"
    ]
    letters = [(RUSSIAN[letter], number) for number, word in enumerate(words) for letter in word if letter in RUSSIAN]
    pairs = {}
    for tag, first, stop, other, _ in Levenshtein.opcodes([one[0] for one in letters], [one[0] for one in phones]):
        if tag in ("equal", "replace"):
            pairs |= {first + shift: other + shift for shift in range(stop - first)}
    sizes, position = Counter(number for _, number in letters), 0
    for number in range(len(words)):
        first, position = position, position + sizes[number]
        if sizes[number] and first in pairs and position - 1 in pairs:
            yield number, phones[pairs[first]][1], phones[pairs[position - 1]][2]


def boundary_errors(split):
    settings = {
        "train.steps": 600,
        "train.source": "openai/whisper-base.en",
        "augment.copies": 0,
        "tracking.wandb": "off",
    }
    recognizer = workbench.Recognizer(workbench.train(language("russian"), RUNS / "russian", overrides=settings))
    errors = []
    for utterance in read_catalogue(recognizer.run.language()).split(split):
        words, audio = recognizer.align(utterance.audio, utterance.text).words, Path(utterance.audio)
        for number, start, end in lab_boundaries(
            audio.parent.parent / "lab" / f"{audio.stem}.lab", [word.word for word in words]
        ):
            errors.append((words[number].start - start, words[number].end - end))
    return 1000 * np.array(errors)


def russian():
    errors = np.abs(boundary_errors("test"))
    return {
        "words": len(errors),
        "median_ms": np.median(errors),
        "within_100_ms": 100 * np.mean(errors <= 100),
    } | rates(RUNS / "russian")


def hour_alignment():
    """Kichwa's `train-1h` as one recording. Its text lacks 10% of the sentences, and 5% of its words are wrong."""
    (waveforms, texts), chance = clips("kichwa", "train-1h"), random.Random(0)
    vocabulary, edges = " ".join(texts).split(), np.cumsum([0, *map(len, waveforms)]) / 16_000
    kept = [number for number, text in enumerate(texts) if text and chance.random() > 0.1]
    lines = [
        " ".join(chance.choice(vocabulary) if chance.random() < 0.05 else word for word in texts[n].split())
        for n in kept
    ]
    transcript, seconds = timed(
        lambda: workbench.Recognizer(RUNS / "kichwa").align(np.concatenate(waveforms), "\n".join(lines))
    )
    inside = [
        edges[n] - 0.25 <= one.start and one.end <= edges[n + 1] + 0.25
        for n, one in zip(kept, transcript.segments, strict=True)
    ]
    return {"seconds": seconds, "sentences_in_place": 100 * np.mean(inside)}


def onnx():
    """How often the exported model's text is the run's greedy text."""
    import onnxruntime

    from workbench.decoding.greedy import greedy_path

    folder = (
        RUNS / "kichwa-onnx"
        if (RUNS / "kichwa-onnx").exists()
        else workbench.export(RUNS / "kichwa", "onnx", RUNS / "kichwa-onnx")
    )
    waveforms, texts = (part[:40] for part in clips("kichwa", "dev"))
    heard, result = {}, {}
    for precision in ("fp32", "bf16"):
        recognizer = workbench.Recognizer(RUNS / "kichwa", {"train.precision": precision})
        heard[precision] = [recognizer.transcribe(waveform, greedy=True).text for waveform in waveforms]
    for file in folder.glob("*.onnx"):
        session = onnxruntime.InferenceSession(file)
        outputs, seconds = timed(
            lambda: [session.run(None, {"waveform": waveform[None]})[0][0] for waveform in waveforms]
        )
        own = [" ".join(map("".join, recognizer.decoder.units.decode(greedy_path(output)[0]))) for output in outputs]
        same = {f"same_as_{name}": sum(map(str.__eq__, own, other, strict=True)) for name, other in heard.items()}
        result[file.name] = same | {"cer": score_texts(texts, own).cer, "seconds": seconds}
    return result


if __name__ == "__main__":
    measures = {one.__name__: one for one in (joined, keywords, russian, hour_alignment, onnx, ten_hours, streaming)}
    for name in sys.argv[1:] or measures:
        stored("recognition", name, measures[name])
