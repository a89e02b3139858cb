"""`version-1/` was written by an early release, from `tone_corpus` and a random encoder. Never write it again."""

import shutil
from pathlib import Path

import pytest
from support import tone_corpus, tones, write

import workbench


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("version-1"), tmp_path, dirs_exist_ok=True)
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
