import itertools
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from support import planted, units_for

from workbench.decoding.decoder import Decoder, Tuning
from workbench.decoding.keywords import edge_costs, shortfalls, spot
from workbench.decoding.language_models import build_language_models
from workbench.decoding.search import Limits, Weights
from workbench.decoding.tuning import tune
from workbench.decoding.viterbi import align_labels, align_long, shortfall
from workbench.settings import DecodeSettings

TEXTS = ["the cat sat", "the cat ran", "a hat sat on the mat"]


def decoder_for(texts, units=None, speller=None, limits=None, weights=None, boosts=None):
    units = units or units_for(texts)
    models = build_language_models(units, speller or units, texts, [], DecodeSettings(character_order=4))
    return Decoder(units, speller or units, models, limits or Limits(16), Tuning(weights or Weights()), boosts or {})


def heard(decoder, text, doubt=None):
    """`doubt` is a position and a letter that is nearly as likely there."""
    emissions = planted(decoder.units.encode(text), len(decoder.units), 0.999)
    if doubt:
        emissions[2 * doubt[0], decoder.units.index[doubt[1]]] = -0.3
    return {decoder.units.kind: emissions}


def all_paths(emissions):
    for path in itertools.product(range(emissions.shape[1]), repeat=len(emissions)):
        yield [unit for unit, _ in itertools.groupby(path) if unit], emissions[np.arange(len(path)), path].sum()


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_beam_equals_exhaustive_search(seed):
    random = np.random.default_rng(seed)
    weights = Weights(*random.uniform([0.2, 0.1, -2, -1, -1], [1.5, 0.9, 0, 2, 1]).tolist())
    decoder = decoder_for(["ab a", "b ab", "aab"], limits=Limits(4096, 1e9, 1e9), weights=weights)
    emissions = log_softmax(2 * random.normal(size=(6, 4)), 1).astype(np.float32)
    acoustic = defaultdict(list)
    for labels, score in all_paths(emissions):
        acoustic[tuple(map("".join, decoder.units.decode(labels)))].append(score)

    def total(words):
        letters = decoder.models.letters.log_probabilities([[letter for word in words for letter in word + " "]])
        spelt = [part.sum() for part in np.split(letters, np.cumsum([len(word) + 1 for word in words], dtype=int))]
        known = np.array([word in decoder.models.words.index for word in (*words, "</s>")])
        whole = np.where(known, decoder.models.words.log_probabilities([words]), -np.inf)
        mixture = np.logaddexp(np.log(1 - weights.word_share) + spelt, np.log(weights.word_share) + whole).sum()
        bonus = weights.unseen * (~known).sum() + weights.word * len(words) + weights.letter * len("".join(words))
        return logsumexp(acoustic[words]) + weights.language * mixture + bonus

    expected = sorted(map(total, acoustic), reverse=True)[:5]
    assert [one.score for one in decoder.hypotheses({"graphemes": emissions}, 5)] == pytest.approx(expected, abs=1e-3)
    assert decoder.transcribe({"graphemes": emissions}) == " ".join(max(acoustic, key=total))


def test_the_model_mends_a_known_word_and_still_says_a_new_one():
    decoder = decoder_for(TEXTS)
    emissions = heard(decoder, "the cot ratchets", doubt=(5, "a"))
    assert (decoder.transcribe(emissions, greedy=True), decoder.transcribe(emissions)) == (
        "the cot ratchets",
        "the cat ratchets",
    )


def test_a_closed_vocabulary_says_only_known_words():
    decoder = decoder_for(TEXTS, limits=Limits(16, open_vocabulary=False))
    words = decoder.transcribe(heard(decoder, "the rat sat cha")).split()
    assert len(words) >= 3 and set(words) <= set(" ".join(TEXTS).split())


def test_a_boosted_word_wins_though_it_was_never_seen():
    plain, boosted = decoder_for(TEXTS), decoder_for(TEXTS, boosts={"cot": 8.0})
    emissions = heard(plain, "the cat sat", doubt=(5, "o"))
    assert (plain.transcribe(emissions), boosted.transcribe(emissions)) == ("the cat sat", "the cot sat")


def test_a_phone_model_tells_homophones_apart_and_spells_new_words():
    texts = ["the sea", "we see"] * 2
    lexicon = {"the": [("ð", "ə"), ("ð", "i")], "sea": [("s", "i")], "see": [("s", "i")], "we": [("w", "i")]}
    phones, letters = units_for(texts, "phones", lexicon), units_for(texts)
    decoder = decoder_for(texts, phones, letters)
    for said, spelt, expected in [
        ("ði si", "te se", "the sea"),
        ("wi si", "we se", "we see"),
        ("wi səw", "we saw", "we saw"),
    ]:
        emissions = {
            own.kind: planted([own.index[s] for s in text], len(own), 0.999)
            for own, text in ((phones, said), (letters, spelt))
        }
        assert decoder.transcribe(emissions) == expected


def test_text_without_spaces_has_a_word_a_character():
    decoder = decoder_for(["น้ำดี"], units_for(["น้ำดี"], spaces=False))
    assert [word.text for word in decoder.decode(heard(decoder, "ดีน้"))] == ["ดี", "น้"]


def test_words_have_their_frames_and_doubt_lowers_confidence():
    decoder = decoder_for(TEXTS)
    first, second = decoder.decode(heard(decoder, "the cot", doubt=(5, "a")))
    assert (first.spans[0, 0], second.spans[0, 0], second.spans[-1, 1]) == (
        0,
        8,
        13,
    ) and second.confidence < first.confidence


def test_a_decoder_that_is_worse_than_greedy_is_not_kept():
    decoder = decoder_for([" ".join(["cat"] * n) + " o" for n in range(1, 30)])
    scores = tune(decoder, [heard(decoder, "cot", doubt=(1, "a"))], ["cot"], deadline=0)
    assert decoder.tuning.weights is None and scores["decoded"].wer == 0


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_path(seed):
    emissions = log_softmax(np.random.default_rng(seed).normal(size=(7, 4)), 1).astype(np.float32)
    best = max(score for labels, score in all_paths(emissions) if labels == [2, 2, 3])
    assert shortfall(emissions, [2, 2, 3], align_labels(emissions, [2, 2, 3])) == pytest.approx(
        emissions.max(1).sum() - best, abs=1e-4
    )


def test_long_alignment_survives_text_that_is_missing_and_text_that_was_never_said():
    random = np.random.default_rng(0)
    words = [[*random.integers(2, 20, 5), 1] for _ in range(3000)]
    written = [*range(1000), *range(1200, 2000), *[None] * 100, *range(2000, 3000)]
    labels = [
        label for index in written for label in ([*random.integers(2, 20, 5), 1] if index is None else words[index])
    ]
    starts = align_long(planted(np.concatenate(words), 20), labels)[::6, 0]
    assert (
        np.mean([start == 12 * index for start, index in zip(starts, written, strict=True) if index is not None]) > 0.98
    )


def test_a_whole_word_outranks_an_affixed_one_and_a_near_miss():
    units = units_for(TEXTS)
    costs = shortfalls(planted(units.encode("scats ran cat a cot"), len(units)))
    affixed, whole, near = spot(costs, edge_costs(costs), units.encode("cat"), 0.1)
    assert whole == (20, 25, 1.0) and affixed[0] == 2 and 1 > affixed[2] > near[2]
