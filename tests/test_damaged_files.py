"""However a file is damaged, a reader gives a result or a message, and never another exception."""

import contextlib
import io
import json
import random
import re
import zipfile

import openpyxl
import pytest
from support import eaf, read, wav, write

from workbench import Language, WorkbenchError
from workbench.corpus.catalogue import read_catalogue
from workbench.decoding.arpa import read_arpa
from workbench.recognition.speakers import read_rttm
from workbench.settings import G2PSettings, TextSettings
from workbench.text.g2p import rules_converter
from workbench.text.lexicon import read_lexicon
from workbench.text.normalise import Normaliser
from workbench.transcripts import read_keyed

PIECES = [
    "",
    "\n",
    "\t",
    '"',
    ",",
    " ",
    "-1",
    "1e999",
    "nan",
    "null",
    "[]",
    "{}",
    "(",
    "_",
    "\\",
    "é",
    "9" * 400,
    "x" * 400,
]
RULES = G2PSettings(), Normaliser(TextSettings())
CUT = {
    "id": "c",
    "start": 0,
    "supervisions": [{"id": "s", "recording_id": "r", "start": 0, "duration": 1, "channel": 0, "text": "a"}],
    "recording": {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "talk.wav"}]},
}
CORPUS_FILES = {
    "train.csv": 'path,sentence,start,end\ntalk.wav,"a, b",0,0.5\ntalk.wav,c,0:00:00.5,1\n',
    "train.jsonl": '{"audio_filepath": "talk.wav", "text": "a", "offset": 0.1, "duration": 0.5, "speaker": 3}\n' * 2,
    "cuts.jsonl": json.dumps(CUT) + "\n" + json.dumps(CUT),
    "segments": "a talk 0 0.5\nb talk 0.5 -1\n",
    "txt.done.data": '( talk "a b" )\n',
    "talk.srt": "1\n00:00:00,000 --> 00:00:00,500\na\n\n2\n00:00:00,500 --> 00:00:01,000\nb\n",
    "talk.trs": '<Trans audio_filename="talk"><Turn speaker="a b" startTime="0" endTime="1"><Sync time="0.1"/>'
    '<Who nb="2"/>a</Turn></Trans>',
    "talk.TextGrid": 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<exists>\n1\n"IntervalTier"\n"tx"\n'
    '0\n1\n1\n0\n1\n"a"\n',
}
OTHER_FILES = {
    "language.toml": (
        'format = 1\nname = "x"\n[[corpus]]\npath = "."\ntier = ["a"]\n[text]\nreplace = { a = "b" }\n',
        lambda file: Language.open(file).normalise("a"),
    ),
    "splits.tsv": (
        "id\tsplit\tspeaker\trecording\tstart\tend\ntalk\ttest\ta\ttalk\t0\t1\n",
        lambda file: read_catalogue(Language.open(file.parent)),
    ),
    "lexicon.tsv": ("word\tphones\nab\ta b\nab(2)\t0.5 a\n", lambda file: read_lexicon(file, *RULES)),
    "g2p.tsv": ("c\ts\t_[ei]\nch\ttʃ\ne\t\t_#\n", lambda file: rules_converter(file, *RULES)(["cheche"])),
    "a.trn": ("a b (u1)\nc (u2)\n", read_keyed),
    "a.rttm": ("SPEAKER talk 1 0.5 1 <NA> <NA> Ana\n" * 2, read_rttm),
    "a.arpa": (
        "\\data\\\nngram 1=3\n\n\\1-grams:\n-1\t<s>\t-0.5\n-1\t</s>\n-1\ta\t-0.2\n\n\\2-grams:\n-0.3\t<s> a\t-0.1\n"
        "-0.3\ta </s>\n\n\\3-grams:\n-0.1\t<s> a </s>\n\n\\end\\\n",
        lambda file: read_arpa(file).log_probabilities([["a", "b"]]),
    ),
}


def damaged(text, count=250):
    chance, tokens = random.Random(text), re.findall(r'"[^"\n]*"|[\w.]+|\W', text)
    for _ in range(count):
        own = list(tokens)
        for _ in range(chance.randint(1, 2)):
            position, piece = chance.randrange(len(own)), chance.choice(PIECES + tokens[:9])
            own[position] = chance.choice([piece, f'"{piece}"', own[position] + piece])
        yield "".join(own)


def survives(file, texts, reader, save=write):
    for text in texts:
        save(file, text)
        with contextlib.suppress(WorkbenchError):
            print(repr(text))
            reader(file)


@pytest.mark.parametrize("name", [*CORPUS_FILES, "talk.eaf"])
def test_corpus_files(tmp_path, name):
    wav(tmp_path / "talk.wav")
    if name == "segments":
        write(tmp_path / "wav.scp", "talk talk.wav"), write(tmp_path / "text", "a a\nb b")
    text = CORPUS_FILES.get(name) or eaf(tmp_path / name, {("tx", "A"): [(0, 1, "a")]}).read_text()
    assert read(write(tmp_path / name, text).parent)

    def typed(_):
        for one in read(tmp_path):
            assert {type(one.id), type(one.text), type(one.audio), type(one.speaker)} == {str}
            assert round(16_000 * one.start) + round(16_000 * (one.end or 0)) < 2**62

    survives(tmp_path / name, damaged(text), typed)


@pytest.mark.parametrize("name", OTHER_FILES)
def test_other_files(tmp_path, name):
    write(wav(tmp_path / "corpus" / "talk.wav").with_suffix(".txt"), "a")
    write(tmp_path / "language.toml", 'name = "x"\ncorpus = "corpus"')
    text, reader = OTHER_FILES[name]
    assert reader(write(tmp_path / name, text)) is not None
    survives(tmp_path / name, damaged(text), reader)


@pytest.mark.parametrize("time", ["nan", "1e999", "1e300"])
@pytest.mark.parametrize(("name", "old"), [("talk.trs", '"0.1"'), ("talk.TextGrid", '1\n"a"')])
def test_a_time_past_all_reason_is_named(tmp_path, name, old, time):
    write(tmp_path / name, CORPUS_FILES[name].replace(old, f'"{time}"' if "trs" in name else f'{time}\n"a"'))
    with pytest.raises(WorkbenchError, match=name):
        read(tmp_path)


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["path", "sentence"]), book.active.append(["talk.wav", "&a;"])
    book.save(whole := io.BytesIO())
    members = {name: zipfile.ZipFile(whole).read(name) for name in zipfile.ZipFile(whole).namelist()}
    sheet = members[name := "xl/worksheets/sheet1.xml"].decode()

    def save(file, text):
        with zipfile.ZipFile(file, "w") as archive:
            for member, content in (members | {name: text}).items():
                archive.writestr(member, content)

    survives(file := tmp_path / "a.xlsx", damaged(sheet, 60), read, save)
    save(file, '<!DOCTYPE x [<!ENTITY a "expanded">]>' + sheet.replace("&amp;a;", "&a;"))
    with pytest.raises(WorkbenchError, match="Cannot read"):
        read(file)
