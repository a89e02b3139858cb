import math
import random

import numpy as np
import pytest
from support import write

from workbench import WorkbenchError
from workbench.decoding.arpa import read_arpa, write_arpa
from workbench.decoding.ngram import START, NgramModel, advance


def sentences(seed, count):
    chance = random.Random(seed)
    return [[f"w{int(chance.paretovariate(0.6)) % 200}" for _ in range(chance.randint(1, 9))] for _ in range(count)]


@pytest.mark.parametrize(("count", "order"), [(1, 3), (4, 1), (4, 5), (600, 3), (40, 12)])
def test_every_context_sums_to_one(count, order):
    model = NgramModel.from_sentences(sentences(count, count), order)
    for context in range(0, len(model.trie.token), 1 + len(model.trie.token) // 60):
        tokens = (token for token in range(len(model.vocabulary)) if token != START)
        assert sum(math.exp(advance(model.trie, context, token)[0]) for token in tokens) == pytest.approx(1, abs=1e-5)


def test_a_model_worked_by_hand():
    # Continuation counts are a: 1, b: 2, </s>: 1, and the fallback discounts take half of each.
    unigram_b = (2 - 1) / 4 + 0.5 / 4
    model = NgramModel.from_sentences([["a", "b"], ["b"]], 2)
    assert np.exp(model.log_probabilities([["a", "b"]]))[1] == pytest.approx(0.5 + 0.5 * unigram_b)


@pytest.mark.parametrize(("name", "count"), [("a.arpa", 4), ("a.arpa.gz", 600)])
def test_arpa_files_score_the_same_here_and_in_kenlm(tmp_path, name, count):
    model, text = NgramModel.from_sentences(sentences(0, count), 4), sentences(1, 50)
    write_arpa(model, tmp_path / name)
    np.testing.assert_allclose(
        read_arpa(tmp_path / name).log_probabilities(text), model.log_probabilities(text), atol=1e-4
    )
    theirs = pytest.importorskip("kenlm").Model(str(tmp_path / name))
    scores = [score * math.log(10) for sentence in text for score, _, _ in theirs.full_scores(" ".join(sentence))]
    np.testing.assert_allclose(scores, model.log_probabilities(text), atol=1e-4)


PRUNED = "\\data\\\n\\1-grams:\n-1 <s> -.5\n-1 </s>\n-1 a -.25\n-2 b -.125\n"
PRUNED += "\\2-grams:\n-.5 <s> a\n\\3-grams:\n-.1 <s> a b\n\\end\\\n"


def test_a_pruned_model_backs_off_past_missing_suffixes(tmp_path):
    scores = read_arpa(write(tmp_path / "a.arpa", PRUNED)).log_probabilities([["a", "b"]]) / math.log(10)
    np.testing.assert_allclose(scores, [-0.5, -0.1, -1.125], atol=1e-6)


@pytest.mark.parametrize("text", [PRUNED[:-7], PRUNED.replace("<s> a\n", "<s> c\n"), PRUNED.replace("-.5 <s> a", "x")])
def test_a_damaged_arpa_file_is_named(tmp_path, text):
    with pytest.raises(WorkbenchError, match=r"a\.arpa"):
        read_arpa(write(tmp_path / "a.arpa", text))
