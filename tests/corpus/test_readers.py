import gzip
import json

import pytest
from support import CORPORA, eaf, needs_corpora, read, wav, write

from workbench import WorkbenchError

SENTENCES = ['Él dijo "hola', "uno, dos; tres", '"sí" y no"']
TABLES = {
    "tsv with bare quotes": "path\tsentence\n" + "".join(f"ñ {n}.wav\t{text}\n" for n, text in enumerate(SENTENCES)),
    "excel": '\ufeffMy corpus;\r\n;\r\nFile Name;TRANSCRIPTION\r\nñ 0.wav;"Él dijo ""hola"\r\n;\r\n'
    'ñ 1.wav;"uno, dos; tres"\r\nÑ 2.WAV;"""sí"" y no"""\r\n',
    "text first": 'Text,Audio\nÉl dijo "hola,C:\\data\\ñ 0.wav\n"uno, dos; tres",ñ 1\n\n"""sí"" y no""", ñ 2.mp3',
}


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        wav(tmp_path / "my audio" / f"ñ {number}.wav")
    return tmp_path


def summary(utterances):
    return [(one.audio.rpartition("/")[2], one.text) for one in utterances]


EXPECTED = [(f"ñ {n}.wav", text) for n, text in enumerate(SENTENCES)]


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(folder, name):
    write(folder / "data.csv", TABLES[name])
    assert summary(read(folder)) == EXPECTED


def test_a_quote_that_opens_a_sentence_swallows_no_rows(folder):
    write(folder / "data.tsv", 'path\tsentence\nñ 0.wav\t"Hola\nñ 1.wav\tque\nñ 2.wav\ttal"\n')
    assert [one.text for one in read(folder)] == ['"Hola', "que", 'tal"']


def test_an_unquoted_separator_is_refused_by_line(folder):
    write(folder / "data.csv", "path,sentence\nñ 0.wav,uno, dos\n")
    with pytest.raises(WorkbenchError, match=r"data.csv, line 2"):
        read(folder)


def test_a_workbook_with_a_title_and_two_sheets(folder):
    import openpyxl

    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, EXPECTED[:2]), (book.create_sheet(), EXPECTED[2:])):
        for row in [["Recordings"], [], ["Audio file", "Sentence"], *rows]:
            sheet.append(row)
    book.save(folder / "data.xlsx")
    assert summary(read(folder)) == EXPECTED


@pytest.mark.parametrize(
    "header",
    [
        "client_id path sentence up_votes",
        "client_id path sentence_id sentence sentence_domain",
        "client_id audio_id audio_file prompt transcription",
    ],
)
def test_common_voice_releases(tmp_path, header):
    wav(tmp_path / "clips" / "a.mp3")
    cells = {"client_id": "me", "path": "a.mp3", "audio_file": "a.mp3", "sentence": "hi", "transcription": "hi"}
    write(
        tmp_path / "train.tsv",
        "\n".join("\t".join(row) for row in (header.split(), [cells.get(c, "0") for c in header.split()])),
    )
    write(tmp_path / "clip_durations.tsv", "clip\tduration[ms]\na.mp3\t1000\n")
    assert [(one.id, one.text, one.speaker, one.split) for one in read(tmp_path)] == [("a", "hi", "me", "train")]


def test_kaldi_segments_and_a_pipe_that_is_never_run(tmp_path):
    wav(tmp_path / "r.wav", 3)
    files = {
        "wav.scp": f"r r.wav\np touch {tmp_path}/ran |\n",
        "text": "a one two\nb x\n",
        "segments": "a r 0.5 2\nb p 0 1\n",
        "utt2spk": "a s\n",
    }
    for name, text in files.items():
        write(tmp_path / "data" / "valid" / name, text)
    first, second = read(tmp_path)
    assert (first.place, first.text, first.speaker, first.split) == (
        (str(tmp_path / "r.wav"), 0.5, 2, None),
        "one two",
        "s",
        "dev",
    )
    assert second.problem == "piped audio" and not (tmp_path / "ran").exists()


def test_nemo(tmp_path):
    wav(tmp_path / "r.wav", 3)
    write(
        tmp_path / "test_manifest.json",
        json.dumps({"audio_filepath": "/gone/r.wav", "offset": 1, "duration": 1.5, "text": "a"}),
    )
    assert [(one.place, one.split) for one in read(tmp_path)] == [((str(tmp_path / "r.wav"), 1, 2.5, None), "test")]


@pytest.mark.parametrize("as_cuts", [False, True])
def test_lhotse(tmp_path, as_cuts):
    wav(tmp_path / "r.wav", 3)
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "r.wav"}]}
    supervision = {"id": "s", "recording_id": "r", "start": 1.0, "duration": 1.0, "channel": 1, "text": "a"}
    cut = {"id": "c", "start": 0.75, "recording": recording, "supervisions": [supervision | {"start": 0.25}]}
    for name, entry in ({"cuts": cut} if as_cuts else {"recordings": recording, "supervisions": supervision}).items():
        (tmp_path / f"x_{name}_train.jsonl.gz").write_bytes(gzip.compress(json.dumps(entry).encode()))
    assert [(one.place[1:], one.text, one.split) for one in read(tmp_path)] == [((1, 2, 2), "a", "train")]


def test_parquet_and_the_hub_give_embedded_audio_a_path(tmp_path):
    import datasets

    from workbench.corpus.audio import load_audio
    from workbench.corpus.folder import CorpusFolder
    from workbench.corpus.readers.huggingface import read_hub
    from workbench.settings import CorpusSettings

    sound = {"bytes": wav(tmp_path / "a.wav").read_bytes(), "path": "a.wav"}
    data = datasets.Dataset.from_dict({"path": ["/theirs/a.wav"], "audio": [sound], "transcription": ["hi"]})
    (tmp_path / "set" / "data").mkdir(parents=True)
    data.cast_column("audio", datasets.Audio(decode=False)).to_parquet(
        tmp_path / "set/data/validation-00000-of-00001.parquet"
    )
    # `load_dataset` takes a folder as it takes a hub name.
    hub = read_hub(CorpusFolder(tmp_path, CorpusSettings(path=f"hf:{tmp_path / 'set'}")))
    for (one,) in (read(tmp_path / "set"), list(hub)):
        assert (one.text, one.split, len(load_audio(one.audio))) == ("hi", "dev", 16_000)


def test_an_audio_folder_takes_its_splits_from_folders(tmp_path):
    for split in ("train", "test"):
        wav(tmp_path / split / "1.wav")
        write(tmp_path / split / "metadata.csv", f"file_name,transcription\n1.wav,{split}\n")
    assert [(one.id, one.split) for one in read(tmp_path)] == [("test/1", "test"), ("train/1", "train")]


def test_audio_beside_text_keeps_the_untranscribed_in_view(tmp_path):
    for name in "abc":
        wav(tmp_path / f"{name}.WAV")
    write(tmp_path / "a.txt", "\ufeffone\r\ntwo\r\n")
    write(tmp_path / "b.lab", "three")
    assert summary(read(tmp_path)) == [("a.WAV", "one two"), ("b.WAV", "three"), ("c.WAV", "")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("talk.sw.srt", "\ufeff1\r\n00:00:01,000 --> 00:00:02,500\r\n<i>a</i>\r\n& b\r\n\r\n"),
        ("talk.vtt", "WEBVTT\n\nNOTE x\n\n00:01.000 --> 00:02.500 align:start\n<v Ann>a &amp; b\n"),
    ],
)
def test_subtitles(tmp_path, name, text):
    wav(tmp_path / "talk.mp4")
    write(tmp_path / name, text)
    assert [(one.place, one.text) for one in read(tmp_path)] == [((str(tmp_path / "talk.mp4"), 1, 2.5, None), "a & b")]


def test_a_broken_cue_is_not_dropped_in_silence(tmp_path):
    write(tmp_path / "a.srt", "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n0:3 --> 0:4\nb\n")
    with pytest.raises(WorkbenchError, match=r"a\.srt"):
        read(tmp_path)


def test_elan_finds_its_media_through_the_descriptor(tmp_path):
    wav(tmp_path / "sound" / "story-Tr1.WAV")
    eaf(tmp_path / "story-ELAN.eaf", {("default", ""): [(0, 1, "a")]}, media="story-Tr1.WAV")
    assert summary(read(tmp_path)) == [("story-Tr1.WAV", "a")]


CONVERSATION = {("A", "Ana"): [(0, 2, "one"), (4, 6, "three")], ("B", "Bo"): [(1.9, 3, "two"), (5, 7, "four")]}


def test_a_tier_a_speaker_with_overlapping_speech(tmp_path):
    eaf(tmp_path / "talk.eaf", CONVERSATION)
    assert [(one.speaker, one.problem) for one in read(tmp_path)] == [
        ("Ana", ""),
        ("Bo", ""),
        ("Ana", "overlapping speech"),
        ("Bo", "overlapping speech"),
    ]
    assert not any(one.problem for one in read(tmp_path, overlap="keep"))


def test_a_microphone_a_channel_has_no_overlap(tmp_path):
    eaf(tmp_path / "talk.eaf", CONVERSATION)
    assert [(one.channel, one.problem) for one in read(tmp_path, channels={"Ana": 1, "B": 2})] == [(1, ""), (2, "")] * 2


def test_turns_in_another_language(tmp_path):
    eaf(
        tmp_path / "talk.eaf",
        {("words", ""): [(0, 1, "a"), (1, 2, "b"), (2, 3, "c")], ("lang", ""): [(0, 1, "qu"), (1, 2, "es")]},
    )
    assert [one.problem for one in read(tmp_path, language_tier="lang", languages=["QU"])] == ["", "other language", ""]


def test_an_ambiguous_tier_lists_samples_and_the_setting(tmp_path):
    eaf(tmp_path / "talk.eaf", {("one", "Ana"): [(0, 1, "ari")], ("two", "Ana"): [(0, 1, "yes")]})
    with pytest.raises(WorkbenchError, match=r"(?s)'one': ari.*'two': yes.*corpus\.tier"):
        read(tmp_path)
    assert [one.text for one in read(tmp_path, tier="ONE")] == ["ari"]


def test_xml_entities_are_not_expanded(tmp_path):
    write(tmp_path / "a.eaf", '<!DOCTYPE a [<!ENTITY x "y">]><ANNOTATION_DOCUMENT>&x;</ANNOTATION_DOCUMENT>')
    with pytest.raises(WorkbenchError, match="EntitiesForbidden"):
        read(tmp_path)


def test_transcriber(tmp_path):
    wav(tmp_path / "radio.wav")
    text = """<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE Trans SYSTEM "trans-14.dtd">
    <Trans audio_filename="radio">
    <Speakers><Speaker id="s1" name="Ana"/><Speaker id="s2" name="Bo"/></Speakers><Episode><Section>
    <Turn speaker="s1" startTime="0" endTime="4"><Sync time="0"/>sí <Event desc="b" type="noise"/> ya<Sync time="2"/>
    <Event desc="en" type="language" extent="begin"/>yes<Event desc="en" type="language" extent="end"/></Turn>
    <Turn speaker="s1 s2" startTime="4" endTime="5"><Sync time="4"/>
    <Who nb="1"/>a<Who nb="2"/>b</Turn></Section></Episode></Trans>"""
    (tmp_path / "x.trs").write_bytes(text.encode("latin-1"))
    assert [(one.text, one.speaker, one.end, one.problem) for one in read(tmp_path)] == [
        ("sí ya", "Ana", 2, ""),
        ("yes", "Ana", 4, "other language"),
        ("a", "Ana", 5, "overlapping speech"),
        ("b", "Bo", 5, "overlapping speech"),
    ]


@needs_corpora
@pytest.mark.parametrize(
    ("name", "count"), [("elan-clips", 12), ("common-voice/ar", 10), ("common-voice/zh-CN", 10), ("common-voice", 60)]
)
def test_real_folders_come_in_whole(name, count):
    from workbench.corpus.store import prepare

    clips = prepare(read(CORPORA / "formats" / name), 1)
    assert len(clips) == count and not list(clips.audio_problems())


@needs_corpora
def test_real_textgrids_have_speakers_and_audio():
    utterances = read(CORPORA / "formats" / "textgrid", tier="Sarawak")
    assert len({one.audio for one in utterances}) == 4
    assert ("Sapo namo kitak nek?", "A") in {(one.text, one.speaker) for one in utterances}


@needs_corpora
def test_a_dangling_reference_names_the_file_and_the_annotation():
    with pytest.raises(WorkbenchError, match=r"dangling-reference\.eaf.*a61"):
        read(CORPORA / "formats" / "elan-episode")
