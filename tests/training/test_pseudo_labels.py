import numpy as np

from workbench.training.pseudo_labels import Label, screen, sounds_like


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
