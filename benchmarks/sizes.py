"""Large inputs for the stages that need no model. Run it alone. Arguments pick measurements."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import workbench
from benchmarks.common import RUNS, command, language, stored, timed
from workbench.corpus.audio import write_wav
from workbench.corpus.catalogue import read_catalogue
from workbench.corpus.store import prepare
from workbench.files import write_text
from workbench.transcripts import write_keyed


def invented_words(count):
    syllables = np.array([consonant + vowel for consonant in "bdfgklmnprstwyz" for vowel in "aeiou"])
    random = np.random.default_rng(0)
    return np.array(
        list(dict.fromkeys("".join(random.choice(syllables, size)) for size in random.integers(2, 6, 2 * count)))[
            :count
        ]
    )


def sentences(count, vocabulary=100_000):
    """Ten words each, by Zipf's law."""
    weights = 1 / np.arange(1, vocabulary + 1)
    return list(
        map(
            " ".join,
            np.random.default_rng(0)
            .choice(invented_words(vocabulary), (count, 10), p=weights / weights.sum())
            .tolist(),
        )
    )


def prepare_mp3(folder):
    """The 60 Common Voice clips of the format samples (48 kHz), 40 times over."""
    originals = sorted(Path(os.environ["WORKBENCH_CORPORA"]).glob("formats/common-voice/*/clips/*.mp3"))
    (folder / "clips").mkdir()
    for number in range(2400):
        shutil.copy(originals[number % 60], folder / "clips" / f"{number}.mp3")
    write_text(folder / "train.tsv", "path\tsentence\n" + "".join(f"{number}.mp3\ta\n" for number in range(2400)))
    opened = workbench.add(folder / "language", folder)

    def open_all():
        return sum(prepare(split, 20).hours for split in read_catalogue(opened).splits.values())

    hours, seconds = timed(open_all)
    return {
        "hours": hours,
        "times_real_time": 3600 * hours / seconds,
        "reopen_seconds": timed(open_all)[1],
        "check_again": command("check", opened.folder),
    }


def million_rows(folder):
    """Overlapping 50 ms segments of 100 recordings, so that the rows, not the audio, are what is measured."""
    for number in range(100):
        write_wav(folder / "corpus" / f"{number}.wav", np.random.default_rng(number).uniform(-0.5, 0.5, 16_000 * 101))
    texts = sentences(10**6)
    for split, numbers in (
        ("train", range(980_000)),
        ("dev", range(980_000, 990_000)),
        ("test", range(990_000, 10**6)),
    ):
        with (folder / "corpus" / f"{split}.jsonl").open("w") as file:
            for number in numbers:
                row = {"audio_filepath": f"{number // 10_000}.wav", "offset": number % 10_000 / 100, "duration": 0.05}
                file.write(json.dumps(row | {"text": texts[number], "speaker": number // 1000}) + "\n")
    write_text(folder / "language.toml", 'name = "x"\ncorpus = "corpus"\n')
    return command("check", folder, "--set", "train.disk_gb=0")


def language_model(folder):
    write_text(folder / "text.txt", "\n".join(sentences(10**6)))
    return command("adapt", RUNS / "kichwa", "--text", folder / "text.txt", "--out", folder / "run")


def lexicon(folder):
    shutil.copytree(language("hausa"), folder, dirs_exist_ok=True)
    write_text(folder / "text" / "words.txt", "\n".join(invented_words(100_000)))
    espeak = ["--set", "g2p.epitran=", "--set", "g2p.espeak=sw"]
    return {"epitran": command("lexicon", folder), "espeak": command("lexicon", folder, *espeak)}


def scoring(folder):
    import jiwer

    references, random = sentences(100_000, 5000), np.random.default_rng(1)
    hypotheses = [
        " ".join(word[:-1] if random.random() < 0.25 else word for word in text.split()) for text in references
    ]
    for name, texts in (("ref", references), ("hyp", hypotheses)):
        write_keyed(folder / name, {f"u{number}": text for number, text in enumerate(texts)})
    ours, seconds = timed(lambda: workbench.score(folder / "ref", folder / "hyp"))
    theirs, peer_seconds = timed(lambda: (jiwer.wer(references, hypotheses), jiwer.cer(references, hypotheses)))
    return {
        "seconds": seconds,
        "jiwer_seconds": peer_seconds,
        "equal": bool(np.allclose([ours.wer, ours.cer], 100 * np.array(theirs))),
    }


def dashboard(folder):
    for number in range(50):
        shutil.copytree(RUNS / "kichwa", folder / str(number), ignore=shutil.ignore_patterns("model", "wandb"))
    return command("dashboard", folder, "--out", folder / "page.html")


if __name__ == "__main__":
    measures = {one.__name__: one for one in (prepare_mp3, million_rows, language_model, lexicon, scoring, dashboard)}
    for name in sys.argv[1:] or measures:
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
            os.environ["WORKBENCH_CACHE"] = cache
            stored("sizes", name, lambda: measures[name](Path(scratch)))
