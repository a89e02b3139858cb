"""Runs every command and Python example of the manual, in order, on synthetic speech and for two steps each."""

import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
from support import ROOT, eaf, encode, write

import workbench
from workbench import cli
from workbench.corpus.audio import SAMPLE_RATE, load_audio, to_pcm, write_wav
from workbench.pipeline.start import Start
from workbench.settings import setting_names
from workbench.training import loop

PAGES = ["README.md"] + [f"docs/{name}.md" for name in "languages training decoding using dashboards".split()]
EXAMPLE = re.compile(r"^    (?:arecord .*\| )?workbench (.*)$|^```python\n((?s:.*?))^```", re.MULTILINE)


def lay_out_files(spanish, spoken):
    """What the manual supposes that its reader has."""
    corpus, clips = spanish.folder.parent / "corpus", [load_audio(path) for path, _ in spoken]
    for name in ("kichwa", "hausa", "luganda"):
        workbench.add(Path("languages", name), corpus, overrides={"g2p.espeak": "es"})
    for number, (samples, (_, text)) in enumerate(zip(clips, spoken, strict=True)):
        write_wav(Path(f"recordings/{number}.wav"), samples)
        eaf(Path(f"recordings/{number}.eaf"), {("tx@A", "A"): [(0, len(samples) / SAMPLE_RATE, text)]}, f"{number}.wav")
    Path("radio").mkdir()
    for file in sorted((corpus / "untranscribed").iterdir())[:6]:
        shutil.copy(file, "radio")
    for name, codec in (("interview.mp4", "aac"), ("radio.mp3", "mp3"), ("clip.opus", "libopus")):
        encode(Path(name), clips[0][None], SAMPLE_RATE, codec)
    encode(Path("call.wav"), np.stack([clips[0], clips[0][::-1]]), SAMPLE_RATE, "pcm_s16le")
    write_wav(Path("story.wav"), clips[0])
    eaf(Path("story.eaf"), {("tx", ""): [(0, 1, "")]}, "story.wav")
    texts = {
        "story.txt": spoken[0][1],
        "farming.txt": "El maíz crece.",
        "diseases.txt": "fiebre",
        "reference.txt": "a uno dos",
        "hypothesis.txt": "a uno tres",
        "wikipron.tsv": "casa\tk a s a",
        "radio.rttm": "SPEAKER radio 1 0 9 <NA> <NA> Ana",
        "corrected/to-transcribe.csv": f"path,split,sentence\n../story.wav,train,{spoken[0][1]}",
    }
    for name, text in texts.items():
        write(Path(name), text + "\n")
    return clips[0]


def test_the_manual_runs(spanish, run, tiny, spoken, tmp_path, monkeypatch, capsys):
    find, ran = Start.find, 0
    monkeypatch.setattr(Start, "find", lambda own: find(own) if own.settings.train.source else Start(parent=run))
    monkeypatch.setattr("workbench.training.plan.MAX_COPIES", 0)
    monkeypatch.setattr(loop.Trainer, "_progress", lambda own: min(1, own.state.counters.step / 2))
    monkeypatch.setattr("workbench.training.plan.CPU_BATCH_SECONDS", 6)
    monkeypatch.setattr("workbench.pipeline.data.DEV_HOURS", 0.004)
    monkeypatch.setattr(loop, "SILENT", 0)
    monkeypatch.setattr("workbench.decoding.tuning.TRIALS", (2,))
    monkeypatch.chdir(tmp_path)
    samples = lay_out_files(spanish, spoken)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(to_pcm(samples))))
    for page in PAGES:
        names = {"microphone": np.array_split(samples, 5)}
        for line, code in EXAMPLE.findall((ROOT / page).read_text("utf-8")):
            line = line.replace("facebook/wav2vec2-base-960h", str(tiny["wav2vec2"])).replace("=online", "=off")
            if code:
                exec(code, names)
            else:
                assert cli.run(shlex.split(line, comments=True)) == 0, f"{page}: {line}\n{capsys.readouterr().err}"
            ran += 1
    assert ran > 40 and Path("interview.srt").read_text().count("-->") and Path("dashboard.html").is_file()


def test_every_setting_is_described():
    reference = (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert not [name for name in setting_names() if f"`{name}`" not in reference]
