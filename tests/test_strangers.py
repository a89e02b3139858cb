"""Folders that come from someone else."""

import json
import pickle
import shutil

import pytest
from support import QUICK, wav, write

import workbench


class Payload:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return open, (str(self.mark), "w")


def test_a_source_model_runs_neither_its_pickle_nor_its_code(spanish, tiny, tmp_path):
    shutil.copytree(tiny["wav2vec2"], source := tmp_path / "source")
    (source / "model.safetensors").unlink()
    (source / "pytorch_model.bin").write_bytes(pickle.dumps(Payload(tmp_path / "ran"), 2))
    write(source / "own.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((source / "config.json").read_text())
    config["auto_map"] = dict.fromkeys(["AutoConfig", "AutoModel", "AutoModelForCTC"], "own.Model")
    write(source / "config.json", json.dumps(config))
    with pytest.raises(workbench.WorkbenchError, match="Cannot read"):
        workbench.train(spanish, tmp_path / "run", source=source, overrides=QUICK)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("link", ["evaluations", "training/notes.txt", "model/g2p.tsv"])
def test_a_link_in_a_run_leads_no_command_outside_it(spanish, run, tmp_path, link):
    shutil.copytree(run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("evaluations"))
    secret = write(tmp_path / "home" / "secret", "a\tb\n")
    (tmp_path / "run" / link).symlink_to(secret.parent if link == "evaluations" else secret)
    with pytest.raises(workbench.WorkbenchError, match="is a link"):
        workbench.evaluate(tmp_path / "run", language=spanish)
        workbench.adapt(tmp_path / "run", write(tmp_path / "a.txt", "hola"), tmp_path / "new", language=spanish)
    assert list(secret.parent.iterdir()) == [secret] and not (tmp_path / "new" / link).exists()


def test_a_run_adds_no_corpus_of_its_own_to_a_language_folder(run, tmp_path):
    for number in range(20):
        write(wav(tmp_path / "corpus" / f"{number}.wav", seed=number).with_suffix(".txt"), "a")
    write(tmp_path / "mine" / "language.toml", 'name = "Mine"\ncorpus = "elsewhere"\n')
    shutil.copytree(run.folder, tmp_path / "run")
    settings = run.record["settings"] | {"corpus": [{"path": "../corpus"}]}
    write(tmp_path / "run" / "run.json", json.dumps(run.record | {"language": "../mine", "settings": settings}))
    assert workbench.evaluate(tmp_path / "run").results
    assert not (tmp_path / "mine" / "splits.tsv").exists()


def test_no_command_changes_the_corpus(spanish, run, tmp_path):
    corpus = spanish.folder.parent / "corpus"
    before = {file: file.stat().st_mtime_ns for file in (corpus, *corpus.rglob("*"))}
    language = workbench.add(tmp_path / "x", corpus)
    workbench.check(language)
    workbench.evaluate(workbench.train(language, tmp_path / "run", source=run.folder, overrides={"train.steps": 1}))
    assert before == {file: file.stat().st_mtime_ns for file in (corpus, *corpus.rglob("*"))}
