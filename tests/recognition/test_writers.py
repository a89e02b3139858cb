import random

import pympi
import pytest
import webvtt
from praatio import textgrid
from support import write

from workbench.recognition.transcript import Transcript, Word, segments_of
from workbench.recognition.writers import WRITERS

AWKWARD = ["<a>", "b&c", '"d"', "שלום", "مرحبا"]


def rendered(folder, name, words):
    transcript = Transcript("my talk.wav", words[-1].end if words else 0, segments_of(words, " "))
    return write(folder / f"out{WRITERS[name].suffix}", WRITERS[name].render(transcript, folder))


def awkward():
    return [Word(text, n / 2, n / 2 + 0.5, 0.9, "A&B") for n, text in enumerate(AWKWARD)] + [
        Word("x", 2.5, 2.5, 0, "C")
    ]


def test_elan_reopens_with_text_intact_and_a_tier_a_speaker(tmp_path):
    document = pympi.Eaf(rendered(tmp_path, "eaf", awkward()))
    assert document.get_annotation_data_for_tier("transcript@A&B") == [(0, 2500, " ".join(AWKWARD))]
    assert document.get_annotation_data_for_tier("words@C") == [(2500, 2501, "x")]


def test_textgrid_reopens_with_text_intact(tmp_path):
    grid = textgrid.openTextgrid(str(rendered(tmp_path, "textgrid", awkward())), False)
    assert [entry.label for entry in grid.getTier("words@A&B").entries] == AWKWARD


def test_vtt_and_ctm(tmp_path):
    caption = webvtt.read(rendered(tmp_path, "vtt", awkward()))[0]
    assert (caption.text, caption.voice) == (" ".join(AWKWARD), "A&B")
    assert rendered(tmp_path, "ctm", awkward()).read_text().startswith("my_talk 1 0.000 0.500 <a> 0.900\n")


@pytest.mark.parametrize("name", WRITERS)
def test_silence_can_be_written(tmp_path, name):
    assert "None" not in rendered(tmp_path, name, []).read_text()


def test_subtitles_are_readable_and_lose_no_word(tmp_path):
    chance, words, time = random.Random(0), [], 3590.0
    for _ in range(400):
        words.append(Word("w" * chance.randint(1, 22), time, time := time + chance.uniform(0.1, 0.7), 1))
        time += chance.choice([0] * 20 + [0.3, 2])
    captions = webvtt.from_srt(rendered(tmp_path, "srt", words)).captions
    assert [word for caption in captions for word in caption.text.split()] == [word.word for word in words]
    assert all(len(one.lines) <= 2 and max(map(len, one.lines)) <= 42 and one.duration <= 7.001 for one in captions)
