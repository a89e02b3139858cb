"""What several test modules build their inputs with."""

import itertools
import json
import os
import resource
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from workbench.corpus.audio import SAMPLE_RATE, write_wav
from workbench.corpus.folder import CorpusFolder
from workbench.corpus.readers import read_folder
from workbench.settings import CorpusSettings, TextSettings
from workbench.text.normalise import Normaliser
from workbench.text.units import Units

ROOT = Path(__file__).parent.parent
CORPORA = Path(os.environ.get("WORKBENCH_CORPORA") or ROOT.parent / "shared" / "corpora").resolve()
needs_corpora = pytest.mark.skipif(not (CORPORA / "formats").is_dir(), reason="WORKBENCH_CORPORA has no real speech")
QUICK = {"tracking.wandb": "off", "augment.copies": 0, "decode.beam": 4}
# A student of a few steps has no time to recover from the rates that it inherits, and would be stopped as collapsed.
GENTLE = {"train.learning_rate": 2e-5, "train.head_learning_rate": 1e-4}


def noise(seconds, seed=0):
    return np.random.default_rng(seed).uniform(-0.3, 0.3, round(seconds * SAMPLE_RATE)).astype(np.float32)


def wav(path, seconds=1.0, seed=0):
    write_wav(path, noise(seconds, seed))
    return path


def encode(path, channels, rate, codec, metadata=None):
    """`channels` is (channels, samples) at `rate`."""
    layout = {1: "mono", 2: "stereo", 8: "7.1"}[len(channels)]
    with av.open(path, "w") as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channels.T, np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read(path, **settings):
    return list(read_folder(CorpusFolder(path, CorpusSettings(path=str(path), **settings))))


def eaf(path, tiers, media="talk.wav"):
    """`tiers` maps (name, participant) to (start, end, text) in seconds."""
    slots, bodies = [], []
    for (name, participant), annotations in tiers.items():
        bodies.append(f'<TIER TIER_ID="{name}" PARTICIPANT="{participant}" LINGUISTIC_TYPE_REF="lt">')
        for start, end, text in annotations:
            first = len(slots) + 1
            slots += [
                f'<TIME_SLOT TIME_SLOT_ID="ts{first + n}" TIME_VALUE="{round(1000 * t)}"/>'
                for n, t in enumerate((start, end))
            ]
            bodies.append(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{first}" TIME_SLOT_REF1="ts{first}" '
                f'TIME_SLOT_REF2="ts{first + 1}">'
                f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        bodies.append("</TIER>")
    return write(
        path,
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        'xsi:noNamespaceSchemaLocation="x">'
        f'<HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/old/{media}" MIME_TYPE="audio/x-wav"/></HEADER>'
        f"<TIME_ORDER>{''.join(slots)}</TIME_ORDER>{''.join(bodies)}"
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="lt" TIME_ALIGNABLE="true"/></ANNOTATION_DOCUMENT>',
    )


def units_for(texts, kind="graphemes", lexicon=None, **rules):
    return Units.learn(kind, texts, Normaliser(TextSettings(**rules)), (lexicon or {}).__getitem__, pieces=24)


def planted(labels, size, certainty=0.9):
    """Emissions in which each label has a frame, with a blank after it."""
    path = [frame for label in labels for frame in (label, 0)]
    probabilities = np.full((len(path), size), (1 - certainty) / (size - 1))
    probabilities[np.arange(len(path)), path] = certainty
    return np.log(probabilities).astype(np.float32)


def options(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def script_of(commands):
    """Runs them in one process, since starting one takes longer than a small command."""
    return f"from workbench import cli\nfor line in {json.dumps(commands, default=str)}: assert cli.run(line) == 0"


def run_command(arguments, log, environment, limits):
    """The body of a process of its own, which saves a checkpoint every few steps."""
    from workbench import cli
    from workbench.decoding import tuning
    from workbench.pipeline import data
    from workbench.training import loop, plan

    loop.CHECKPOINT_SECONDS["cpu"], tuning.TRIALS = 0.1, (4, 2)
    data.DEV_HOURS, plan.matmul_rate = 0.004, lambda device: 1e11
    os.environ.update(environment)
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1), os.dup2(file.fileno(), 2)
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))
    sys.argv[1:] = arguments
    cli.main()


def tones(text, seed=0):
    """Speech in which each letter is a tone."""
    time = np.arange(2400) / SAMPLE_RATE
    parts = [np.sin(2 * np.pi * (300 + 450 * " abcde".index(letter)) * time) * np.hanning(len(time)) for letter in text]
    return (0.5 * np.concatenate(parts) + 0.01 * noise(len(text) * len(time) / SAMPLE_RATE, seed)).astype(np.float32)


def tone_corpus(folder):
    for number, order in enumerate(itertools.islice(itertools.permutations("abcde"), 0, None, 2)):
        text = "{}{}{} {}{}".format(*order)
        write_wav(folder / f"{number}.wav", tones(text, number))
        write(folder / f"{number}.txt", text)
    return folder
