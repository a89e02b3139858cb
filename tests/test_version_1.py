"""A run and a language folder, written by the release that fixed version 1, which is taken from git."""

import shutil
import subprocess
import sys

import pytest
from support import ROOT, options, script_of, tone_corpus, tones, write

import workbench

RELEASE = "a03fd14175453fee4d43db16c36392b87df8a063"
NARROW_HEAD = "from workbench.acoustic import head; head.WIDTH = 64\n"
SETTINGS = {
    "train.steps": 500,
    "train.layers": "all",
    "train.pool": True,
    "train.learning_rate": 0.003,
    "train.batch_seconds": 4,
    "train.head_learning_rate": 0.003,
    "train.masking": 0,
    "augment.effects": [],
    "tracking.wandb": "off",
}


@pytest.fixture(scope="module")
def written(tmp_path_factory, tiny):
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("version-1")
    subprocess.run(["git", "archive", "-o", code / "release.tar", RELEASE, "workbench"], cwd=ROOT, check=True)
    shutil.unpack_archive(code / "release.tar", code)
    language, run, corpus = folder / "language", folder / "run", tone_corpus(folder / "corpus")
    commands = [
        ["add", language, "--corpus", corpus, "--set=name=Tones"],
        ["train", language, "--source", tiny["whisper"], "--out", run, *options(SETTINGS)],
        ["evaluate", run],
    ]
    # `-c` looks in the working folder first.
    subprocess.run([sys.executable, "-c", NARROW_HEAD + script_of(commands)], cwd=code, check=True)
    shutil.rmtree(corpus)
    return folder


@pytest.fixture
def stored(written, tmp_path):
    shutil.copytree(written, tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_its_run_transcribes_with_no_corpus_language_folder_or_hub(stored, monkeypatch):
    shutil.rmtree(stored / "language")
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("A connection was opened."))
    assert workbench.Recognizer(stored / "run").transcribe(tones("bad ce")).text == "bad ce"


def test_its_run_and_language_folder_open_whole(stored):
    tone_corpus(stored / "corpus")
    run, splits = workbench.Run.open(stored / "run"), (stored / "language" / "splits.tsv").read_bytes()
    assert run.history()[-1]["step"] == run.record["steps"]
    assert run.evaluation().results == workbench.evaluate(run).results
    assert "Tones" in workbench.dashboard(run, stored / "page.html").read_text()
    adapted = workbench.adapt(run, write(stored / "more.txt", "dead bee"), stored / "adapted")
    old, new = (set(one.load_model().language_models.words.vocabulary) for one in (run, adapted))
    assert new == old | {"dead", "bee"}
    continued = workbench.train(stored / "language", stored / "more", source=run.folder, overrides={"train.steps": 1})
    assert continued.record["data_fingerprint"] == run.record["data_fingerprint"]
    assert (stored / "language" / "splits.tsv").read_bytes() == splits
