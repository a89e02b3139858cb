import pytest
from support import CORPORA, needs_corpora, units_for, write

from workbench import WorkbenchError
from workbench.settings import G2PSettings, TextSettings
from workbench.text import espeak, g2p, ipa
from workbench.text.lexicon import Pronouncer
from workbench.text.normalise import Normaliser


def pronouncer(folder, **settings):
    return Pronouncer(folder, G2PSettings(**settings), Normaliser(TextSettings()))


@pytest.mark.parametrize(
    "text",
    [
        "Cat\tk æ t\ncat\tk ɑ t\n",
        "\ufeffMy words;\r\nWord;IPA\r\ncat;k æ t\r\n\r\ncat;k ɑ t\r\n",
        "cat 1.0 k æ t\ncat 0.5 k ɑ t\n",
        ";;; comment\nCAT  K AE1 T\nCAT(2)  K AA1 T # rare\n",
        '"IPA","Word","Remarks"\n"k æ t",cat,"north, mostly"\nk ɑ t,cat\n',
        "cat\t0.9\t0.1\tk æ t\ncat\t1\t0.2\tk ɑ t\n",
        "cat\t/kæt/\ncat\t[kɑt]\n",
    ],
    ids=["wikipron", "excel", "kaldi", "cmudict", "other order", "probability columns", "unsegmented"],
)
def test_lexicon_layouts(tmp_path, text):
    write(tmp_path / "lexicon.tsv", text)
    assert pronouncer(tmp_path)("cat") == [("k", "æ", "t"), ("k", "ɑ", "t")]


def test_a_word_without_phones_is_refused_by_line(tmp_path):
    write(tmp_path / "lexicon.tsv", "a\ta\nb\n")
    with pytest.raises(WorkbenchError, match="line 2"):
        pronouncer(tmp_path)("a")


def test_sources_come_in_order(tmp_path):
    write(tmp_path / "lexicon.tsv", "ca\tx x\n")
    write(tmp_path / "g2p.tsv", "c\ts\t_e\nc\tk\nch\ttʃ\ne\t\t_#\ne\te\na\ta\n")
    lexicon = pronouncer(tmp_path, espeak="es").lexicon(["ca", "cecache", "sol"])
    assert lexicon.text == "ca\tx x\ncecache\ts e k a tʃ\nsol\ts o l\n"
    assert lexicon.sources == {"lexicon.tsv": 1, "rules": 1, "espeak": 1}
    assert pronouncer(tmp_path / "none")("añ") == [("a", "ñ")]


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, "tʃ aː ᵐb a"), ({"tone": True, "stress": True, "length": False}, "tʃ ˈá ᵐb a˥˩")]
)
def test_tone_length_and_stress(settings, expected):
    assert " ".join(ipa.clean(ipa.segment("t͡ʃˈáːᵐba˥˩"), G2PSettings(**settings))) == expected


def test_espeak_leaves_no_language_flags(tmp_path):
    lexicon = pronouncer(tmp_path, espeak="fr-fr").lexicon(["football"])
    assert lexicon.entries["football"] == [("f", "ʊ", "t", "b", "ɔː", "l")] and "football" in lexicon.mangled


def test_espeak_converts_words_singly_with_one_back_end(tmp_path, monkeypatch):
    made, original = [], espeak.Espeak
    monkeypatch.setattr(espeak, "Espeak", lambda voice: made.append(voice) or original(voice))
    own = pronouncer(tmp_path, espeak="en-us")
    assert own.lexicon(["in", "the", "house"]).text == "house\th aʊ s\nin\tɪ n\nthe\tð ə\n"
    assert own("more") and made == ["en-us"]


def test_epitran_leaves_no_stranded_marks_and_reports_what_it_passed_through(tmp_path):
    lexicon = pronouncer(tmp_path, epitran="pol-Latn").lexicon(["skarżyć", "quiz", "czas", "ḳot"])
    assert lexicon.entries["skarżyć"] == [("s", "k", "a", "r", "ʐ", "ɨ", "tɕ")]
    assert lexicon.entries["ḳot"] == [("k", "ɔ", "t")]
    assert lexicon.mangled == {"quiz": "passed through q", "ḳot": "stranded marks"}


def test_the_iso_code_suggests_back_ends():
    assert g2p.suggest_backends("rus", "CYRILLIC") == {"epitran": "rus-Cyrl", "espeak": "ru"}
    assert "epitran" not in g2p.suggest_backends("cmn", "LATIN")


@needs_corpora
def test_back_ends_are_scored_against_a_reference(tmp_path):
    rates = (
        pronouncer(tmp_path, epitran="kir-Cyrl")
        .lexicon([], CORPORA / "formats/lexicons/kir_cyrl_broad.tsv")
        .reference_per
    )
    assert 0 < rates["epitran"] < 30 and rates["spelling"] > 90


def test_phones_are_never_split_again():
    units = units_for(["ta"], "phones", {"ta": [("ʈʰ", "æ̃")]})
    assert units.decode(units.encode("ta ta")) == [["ʈʰ", "æ̃"]] * 2 and len(units) == 4


@pytest.mark.parametrize("kind", ["graphemes", "pieces"])
def test_units_spell_new_words_exactly(kind):
    units = units_for(["carry ñawi", "carrying ng'a"] * 9, kind)
    assert ["".join(word) for word in units.decode(units.encode("warry ñg'iñ"))] == ["warry", "ñg'iñ"]


def test_a_raised_nasal_before_a_vowel_is_a_phone_of_its_own():
    assert ipa.segment("ⁿaⁿda") == ["n", "a", "ⁿd", "a"]
