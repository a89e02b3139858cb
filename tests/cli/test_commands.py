import io
import json
import shlex

import pytest
from support import write

from workbench import cli
from workbench.corpus.audio import load_audio, to_pcm


@pytest.fixture
def workbench(capsys, spanish, run, spoken, tmp_path, monkeypatch):
    """Runs a command line, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        capsys.readouterr()
        status = cli.run(shlex.split(line.format(lang=spanish.folder, run=run.folder, clip=spoken[0][0])))
        return status, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("check {lang} --json", "utterances hours problems"),
        ("lexicon {lang} --json", "words sources phones mangled"),
        ("evaluate {run} --json", "wer cer ser per greedy intervals by_speaker by_vocabulary real_time_factor"),
        ("transcribe {run} {clip} --format jsonl", "path text words"),
        ("align {run} {clip} 'la niña'", "path text words"),
        ("compare {run} {run} --json", "wer cer"),
        ("train {lang} --source {run} --dry-run --json", "plan minutes memory_gb disk_gb"),
        ("cache --json", "audio features"),
    ],
)
def test_json_is_one_value_with_the_fixed_keys(workbench, line, keys):
    status, out, _ = workbench(line)
    assert status == 0 and set(keys.split()) <= json.loads(out).keys()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("add x --corpus nowhere", "nowhere does not exist"),
        ("check {lang} --set corpus.path=gone", "gone does not exist"),
        ("train {lang} --set train.minuts=1", "Did you mean 'train.minutes'"),
        ("train {lang} --train-split trian", "Did you mean 'train'"),
        ("train {lang} --source ./no/model", "./no/model does not exist"),
        ("train {lang} --source 'not a hub name'", "'not a hub name' is not a folder"),
        ("train klingon", "No language 'klingon'"),
        ("transcribe {run} bad.wav", "bad.wav: cannot be decoded"),
        ("transcribe {run} {clip} --out bad.wav", "bad.wav exists"),
        ("transcribe {run} {clip} --set text.case=keep", "fixed once a model is trained"),
        ("evaluate .", "not a run"),
        ("evaluate newer", "format version 2"),
        ("search {run} {clip} --keywords none.txt", "none.txt"),
    ],
)
def test_a_mistake_gets_one_short_message(workbench, tmp_path, line, cause):
    write(tmp_path / "bad.wav", "not audio")
    write(tmp_path / "newer" / "run.json", '{"format": 2}')
    status, out, messages = workbench(line)
    assert (status, out) == (1, "") and cause in messages and len(messages) < 500


def test_lexicon_search_score_and_stream(workbench, spoken, tmp_path, monkeypatch):
    assert "niña\tn i ɲ a\n" in workbench("lexicon {lang}")[1]
    write(tmp_path / "words.txt", f"\ufeff{max(spoken[0][1].split(), key=len)}\r\n\r\n")
    (hit,) = json.loads(workbench("search {run} {clip} --keywords words.txt --json")[1])
    assert {"keyword", "path", "start", "end", "score"} <= hit.keys()
    write(tmp_path / "ref", "a Uno, dos.\n"), write(tmp_path / "hyp", "a uno dos\n")
    assert [json.loads(workbench(f"score ref hyp --json {more}")[1])["wer"] for more in ("", "--language {lang}")] == [
        100,
        0,
    ]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(to_pcm(load_audio(spoken[0][0])) + b"\0")))
    assert hit["keyword"] in workbench("stream {run}")[1].split()
