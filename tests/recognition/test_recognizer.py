import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import QUICK, eaf, encode, noise, read, write

import workbench
from workbench.corpus.audio import load_audio, write_wav
from workbench.recognition.alignment import write_corpus
from workbench.scoring.rates import score_texts


@pytest.fixture(scope="module")
def talk(spoken, tmp_path_factory):
    """The test clips as one recording: its path, and when each starts."""
    clips = [load_audio(path) for path, _ in spoken]
    write_wav(path := tmp_path_factory.mktemp("talk") / "talk.wav", np.concatenate(clips))
    return path, np.cumsum([0, *map(len, clips)]) / 16_000


def whole_text(spoken):
    return " ".join(text for _, text in spoken)


def test_tiny_and_silent_clips_are_empty_and_an_empty_file_is_named(recognizer, tmp_path):
    assert [recognizer.transcribe(samples).text for samples in (noise(1)[:399], np.zeros(80_000), np.zeros(0))] == [
        ""
    ] * 3
    with pytest.raises(workbench.WorkbenchError, match=r"none\.wav"):
        recognizer.transcribe(write(tmp_path / "none.wav", ""))


def test_a_transcript_does_not_depend_on_its_batch(run, recognizer, spoken):
    assert [one.hypothesis for one in workbench.evaluate(run).results] == [
        recognizer.transcribe(path).text for path, _ in spoken
    ]


def test_a_long_recording_is_read_in_windows_that_cover_it_once(recognizer, talk, spoken, monkeypatch):
    lengths, emissions = [], recognizer.network.emissions
    monkeypatch.setattr(
        recognizer.network, "emissions", lambda clips: lengths.append(len(clips[0])) or emissions(clips)
    )
    frames = sum(len(piece.emissions["graphemes"]) for piece in recognizer.pieces(talk[0]))
    assert max(lengths) <= 16 * 16_000 < sum(lengths) and frames == pytest.approx(talk[1][-1] * 50, abs=2)
    words = recognizer.transcribe(talk[0]).words
    assert score_texts([whole_text(spoken)], [" ".join(word.word for word in words)]).cer < 10
    assert (np.diff([time for word in words for time in (word.start, word.end)]) >= 0).all()


def test_alternatives_are_distinct_and_led_by_the_transcript(recognizer, talk):
    transcript = recognizer.transcribe(talk[0], nbest=3)
    assert len(dict(transcript.alternatives)) == 3 and transcript.alternatives[0][0] == transcript.text


def test_a_run_works_elsewhere_without_corpus_or_hub(run, recognizer, spoken, tmp_path):
    shutil.copytree(run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("training"))
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "workbench", "transcribe", tmp_path / "run", spoken[0][0]]
    assert (
        subprocess.check_output(command, env=environment, encoding="utf-8")
        == recognizer.transcribe(spoken[0][0]).text + "\n"
    )


def test_speakers_by_channel_and_by_rttm(recognizer, spoken, talk, tmp_path, capsys):
    left, right = (np.resize(np.pad(load_audio(path), (0, 80_000)), 80_000) for path, _ in spoken[:2])
    segments = recognizer.transcribe(
        encode(tmp_path / "two.wav", np.stack([left, right]), 16_000, "pcm_s16le"), by_channel=True
    ).segments
    texts = [" ".join(one.text for one in segments if one.speaker == f"channel {n}") for n in (1, 2)]
    assert score_texts([text for _, text in spoken[:2]], texts).cer < 20
    rttm = write(
        tmp_path / "a.rttm",
        f"SPEAKER talk 1 0 {talk[1][1]} <NA> <NA> Ana\nSPEAKER talk 1 {talk[1][1]} 99 <NA> <NA> Bo\n",
    )
    workbench.transcribe_files(recognizer, [talk[0]], "jsonl", rttm=rttm)
    words = json.loads(capsys.readouterr().out)["words"]
    assert all((word["speaker"] == "Ana") == (word["start"] + word["end"] < 2 * talk[1][1]) for word in words)


def test_one_bad_file_stops_no_other_and_nothing_is_overwritten(recognizer, spoken, tmp_path):
    write(tmp_path / "in" / "a.wav", "not audio")
    for name in ("b.wav", "c.wav"):
        shutil.copy(spoken[0][0], tmp_path / "in" / name)
    corrected = write(tmp_path / "out" / "c.srt", "corrected")
    (failure,) = workbench.transcribe_files(recognizer, [tmp_path / "in"], "srt", tmp_path / "out")
    assert (
        "a.wav" in failure
        and "-->" in (tmp_path / "out" / "b.srt").read_text()
        and corrected.read_text() == "corrected"
    )


def test_empty_elan_segments_are_filled_on_a_new_tier_of_a_copy(recognizer, talk, spoken, tmp_path):
    import pympi

    starts = talk[1]
    source = eaf(
        talk[0].with_suffix(".eaf"), {("A", "Ana"): [(0, starts[1], "mine &amp; kept"), (starts[1], starts[2], "")]}
    )
    assert not workbench.transcribe_files(recognizer, [source], out=tmp_path / "filled.eaf")
    before, after = pympi.Eaf(source), pympi.Eaf(tmp_path / "filled.eaf")
    ((start, _, text),) = after.get_annotation_data_for_tier("A (model)")
    assert after.get_annotation_data_for_tier("A") == before.get_annotation_data_for_tier("A")
    assert start == round(1000 * starts[1]) and score_texts([spoken[1][1]], [text]).cer < 20


def test_an_imperfect_transcript_aligns_and_becomes_a_corpus(recognizer, talk, spoken, tmp_path):
    lines = [text.capitalize() + "." for _, text in spoken]
    transcript = recognizer.align(talk[0], "\n".join([*lines[:3], "Ninguno dijo jamás esto.", *lines[3:6], *lines[7:]]))
    starts = {segment.text: segment.start for segment in transcript.segments}
    assert all(abs(starts[line] - start) < 0.5 for line, start in zip(lines, talk[1], strict=False) if line in starts)
    assert all(word.start == word.phones[0].start and word.phones[-1].end == word.end for word in transcript.words)
    write_corpus(transcript, tmp_path / "aligned.tsv")
    kept = [one.text for one in read(tmp_path)]
    assert set(kept) <= set(lines) and len(kept) >= len(lines) - 3


def test_search_finds_a_word_and_keeps_the_emissions(recognizer, talk, spoken, monkeypatch):
    keyword = max(spoken[4][1].split(), key=len)
    hits = recognizer.search(talk[0], [keyword.upper(), "zuzuzu"])
    assert [np.searchsorted(talk[1], hit.start) - 1 for hit in hits] == [
        n for n, (_, text) in enumerate(spoken) if keyword in text
    ]
    monkeypatch.setattr(recognizer.network, "emissions", None)
    assert recognizer.search(talk[0], [keyword.upper()]) == hits and all(
        len(hit.context) > len(keyword) for hit in hits
    )


def test_streaming_keeps_its_look_ahead_whatever_the_chunks(recognizer, talk, spoken):
    samples, keyword = load_audio(talk[0])[: round(talk[1][4] * 16_000)], max(spoken[1][1].split(), key=len)
    results = []
    for size in (1600, 50_000):
        stream = recognizer.stream(lookahead=0.8, keywords=[keyword])
        updates = [stream.feed(samples[start : start + size]) for start in range(0, len(samples), size)] + [
            stream.finish()
        ]
        results.append(
            ([word for update in updates for word in update.words], [hit for update in updates for hit in update.hits])
        )
        delays = [
            (number + 1) * size / 16_000 - word.end for number, update in enumerate(updates) for word in update.words
        ]
        assert any(update.partial for update in updates) and np.median(delays) < 1.3 + size / 16_000
    words, hits = results[0]
    assert results[0] == results[1] and len(hits) == whole_text(spoken[:4]).count(keyword)
    assert score_texts([whole_text(spoken[:4])], [" ".join(word.word for word in words)]).cer < 15


def run_the_cards_example(folder, clip):
    example = (folder / "README.md").read_text().split("```python\n")[1].split("```")[0]
    barred = "import sys; sys.modules['workbench'] = None\n"
    return subprocess.check_output([sys.executable, "-c", barred + example, clip], cwd=folder, encoding="utf-8").strip()


def test_onnx_gives_the_greedy_text_without_the_workbench(run, spoken, tmp_path):
    write_wav(tmp_path / "clip.wav", load_audio(spoken[0][0]))
    folder = workbench.export(run, "onnx", tmp_path / "out")
    expected = (
        workbench.Recognizer(run, {"train.precision": "fp32"}).transcribe(tmp_path / "clip.wav", greedy=True).text
    )
    assert run_the_cards_example(folder, tmp_path / "clip.wav") == expected != ""
    assert b"workbench/acoustic" not in (folder / "model.onnx").read_bytes()
    with pytest.raises(workbench.WorkbenchError, match=r"train\.head=linear"):
        workbench.export(run, "transformers", tmp_path / "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize("family", ["wav2vec2", "wavlm", "parakeet"])
def test_other_families_export(spanish, tiny, spoken, tmp_path, family, monkeypatch):
    monkeypatch.setattr("workbench.training.loop.SILENT", 0)  # a random model may write nothing
    settings = QUICK | {"train.steps": 1, "train.head": "linear", "train.hours": 0.02, "decode.beam": 1}
    run = workbench.train(spanish, tmp_path / "run", source=tiny[family], overrides=settings)
    write_wav(tmp_path / "clip.wav", load_audio(spoken[0][0])[:17_000])
    expected = (
        workbench.Recognizer(run, {"train.precision": "fp32"}).transcribe(tmp_path / "clip.wav", greedy=True).text
    )
    for format in ["onnx", "transformers"][: 1 + (family == "wav2vec2")]:
        assert (
            score_texts(
                [expected],
                [run_the_cards_example(workbench.export(run, format, tmp_path / format), tmp_path / "clip.wav")],
            ).cer
            < 5
        )
