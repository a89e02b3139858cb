import numpy as np
from support import planted, units_for

from workbench.decoding.decoder import Decoder, Tuning
from workbench.decoding.language_models import build_language_models
from workbench.decoding.search import Limits, Weights
from workbench.settings import DecodeSettings
from workbench.training.pseudo_labels import Label, balancing_bonuses, screen, sounds_like


def test_a_letter_that_the_teacher_avoids_is_brought_back():
    units = units_for(texts := ["kuna", "kona"] * 20)
    models = build_language_models(units, units, texts, [], DecodeSettings())
    decoder = Decoder(units, units, models, Limits(8), Tuning(Weights()), {})
    clips = [planted(units.encode("kuna"), len(units), 0.9999) for _ in texts]
    for clip in clips[1::2]:
        clip[2, units.index["o"]] = -3.0
    bonuses = balancing_bonuses(decoder, [{"graphemes": clip} for clip in clips], texts)
    assert {decoder.transcribe({"graphemes": clip}) for clip in clips} == {"kuna"}
    assert [decoder.transcribe({"graphemes": clip + bonuses}) for clip in clips] == texts


def test_pseudo_labels_are_screened():
    held_out = [Label("kaypika mana tiyanchu nishpami rirka", 1)]
    texts = [
        "ari kaypika mana tiyanchu nishpami rirkan",
        "la la la la la la la la la la",
        "a",
        *["shuk ishkay kimsa chusku pichka"] * 2,
    ]
    labels = [Label(text, confidence) for text, confidence in zip(texts, [1, 1, 1, 0.1, 0.9], strict=True)]
    reasons = [label.rejected for label in screen(labels, np.full(5, 2.5), 13, 0.3, sounds_like(labels, held_out))]
    assert reasons == ["duplicates dev or test", "looping", "speaking rate", "low confidence", ""]
