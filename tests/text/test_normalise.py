import random
import unicodedata

import pytest

from workbench.settings import TextSettings
from workbench.text.normalise import Normaliser


@pytest.mark.parametrize(
    ("text", "expected", "rules"),
    [
        ("प्राचीन।", "प्राचीन", {}),
        ("வாய்ச்சொல்.", "வாய்ச்சொல்", {}),
        ("น้ำ ที่นี่", "น้ำที่นี่", {"spaces": False}),
        ("Ng'ombe ng’ombe ng`ombe", "ng'ombe ng'ombe ng'ombe", {}),
        ("'Ya'ya da 'yan", "'ya'ya da 'yan", {}),
        ("Ya ce ‘to shi ke nan’.", "ya ce to shi ke nan", {}),
        ("'a'b'", "a'b", {"apostrophes": "inside"}),
        ("l'eau", "leau", {"apostrophes": "punctuation"}),
        (unicodedata.normalize("NFD", "Ñukà"), "ñukà", {}),
        ("IŞIK İçin", "ışık için", {"case": "turkic"}),
        ("ΟΔΟΣ", "οδος", {}),
        ("Dat Kind", "Dat Kind", {"case": "keep"}),
        ("\u200fمی\u200cروم\u200c.", "می\u200cروم", {}),
        ("a [laughs] b <unk> c-d", "a b c d", {}),
        ("ǃxóõ a:b-c", "ǃxóõ a:b-c", {"letters": ":-"}),
        ("ọ̀rọ́", "ọrọ", {"remove": "\u0300\u0301"}),
        ("Вол+ос Ё", "волос е", {"replace": {"+": "", "ё": "е"}}),
        ("tengo 21 y 1.000", "tengo veintiuno y mil", {"numbers": "es"}),
        ("2 da 3", "biyu da 3", {"number_words": {2: "Biyu"}}),
        ("2.5", "2 5", {"numbers": "es"}),
    ],
)
def test_rules(text, expected, rules):
    assert Normaliser(TextSettings(**rules))(text) == expected


def test_multi_letter_graphemes_take_the_longest():
    assert Normaliser(TextSettings(graphemes=["ng", "ng'", "CH"])).graphemes("ng'ngach") == ["ng'", "ng", "a", "ch"]


def test_the_unicode_form_of_the_input_never_matters():
    chance, normalise = random.Random(0), Normaliser(TextSettings())
    for _ in range(500):
        text = "".join(chance.choices("aÉñǰİ ’.\u0323\u0301\u200cक़한", k=10))
        result = normalise(text)
        assert result == normalise(unicodedata.normalize("NFD", text)) and unicodedata.is_normalized("NFC", result)
