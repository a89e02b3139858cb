import random
import re
import shutil
import subprocess

import jiwer
import numpy as np
import pytest
from support import write

import workbench
from workbench.scoring.evaluation import Evaluation, Result, compare_evaluations, summarise
from workbench.scoring.intervals import Blocks
from workbench.scoring.rates import score_texts, total
from workbench.transcripts import read_keyed, write_keyed


def pairs(seed, count=300, errors=0.3):
    chance, words = random.Random(seed), [a + b for a in "abcdñ" for b in "aeiou"]
    references = [chance.choices(words, k=chance.randint(1, 12)) for _ in range(count)]
    hypotheses = [
        [
            new
            for word in own
            for new in ([word] if chance.random() > errors else chance.choices(words, k=chance.randrange(3)))
        ]
        for own in references
    ]
    return [" ".join(own) for own in references], [" ".join(own) for own in hypotheses]


@pytest.mark.parametrize("seed", range(5))
def test_counts_equal_jiwers(seed):
    score = score_texts(*pairs(seed))
    for rows, theirs in (
        (score.word_rows, jiwer.process_words(*pairs(seed))),
        (score.character_rows, jiwer.process_characters(*pairs(seed))),
    ):
        assert rows.sum(0)[:3].tolist() == [theirs.substitutions, theirs.deletions, theirs.insertions]


@pytest.mark.skipif(not shutil.which("sctk"), reason="Debian's sctk is not installed")
@pytest.mark.parametrize("source", ["random", "model"])
def test_totals_agree_with_sclite(tmp_path, source, request):
    sides = pairs(0)
    if source == "model":
        results = workbench.evaluate(request.getfixturevalue("run")).results
        sides = [one.reference for one in results], [one.greedy for one in results]
    for name, texts in zip(("ref", "hyp"), sides, strict=True):
        write_keyed(tmp_path / f"{name}.trn", {f"s_{n}": text for n, text in enumerate(texts)})
    command = "sctk sclite -r ref.trn trn -h hyp.trn trn -i spu_id -e utf-8 -s -o rsum stdout"
    line = re.search(r"\| Sum .*", subprocess.check_output(command.split(), cwd=tmp_path, text=True))[0]
    _, words, _, _, _, _, errors, wrong = map(int, re.findall(r"\d+", line))
    ours = workbench.score(tmp_path / "ref.trn", tmp_path / "hyp.trn")
    # sclite weighs a substitution 4 and the others 3, so now and then it takes a path with one more error.
    assert words == ours.summary["words"]["reference"] and 0 <= errors - round(ours.wer * words / 100) <= 0.01 * errors
    assert wrong == round(ours.ser * len(sides[0]) / 100)


def test_references_are_scored_as_written():
    assert total(score_texts(["carry"], ["cary"]).character_rows).deletions == 1
    assert score_texts(["ñ  a"], ["n\u0303 a "]).cer == 0
    assert (score_texts(["a b"], ["ab"]).cer, score_texts(["中 文"], ["中文"], spaces=False).cer) == (
        pytest.approx(100 / 3),
        0,
    )


def test_a_missing_hypothesis_is_deletions_and_an_unknown_one_is_refused(tmp_path):
    references = write(tmp_path / "ref", "\ufeffa one two\r\n\r\nb\tthree four\r\n")
    assert workbench.score(references, write(tmp_path / "hyp", "a one two\n")).summary["words"]["deletions"] == 2
    with pytest.raises(workbench.WorkbenchError, match="lacks: c"):
        workbench.score(references, write(tmp_path / "hyp", "c x\n"))


@pytest.mark.parametrize("name", ["text", "text.trn"])
def test_transcript_files_come_back(tmp_path, name):
    write_keyed(tmp_path / name, texts := {"a": "x (y) z", "b": ""})
    assert read_keyed(tmp_path / name) == texts


def test_intervals_cover_the_truth_when_speakers_differ():
    random, covered = np.random.default_rng(0), 0
    speakers = [str(n // 10) for n in range(300)]
    for _ in range(100):
        errors = random.binomial(10, random.uniform(0, 0.6, 30).repeat(10))
        low, high = Blocks.choose(300, speakers).interval(errors, np.full(300, 10))
        covered += low <= 30 <= high
    assert 88 <= covered < 100


def evaluation(errors, rules="same", count=300):
    references = pairs(0, count)[0]
    chance = random.Random(errors)
    results = [Result(str(n), text, "" if chance.random() < errors else text) for n, text in enumerate(references)]
    return Evaluation(summarise(results, True) | {"text_rules": rules}, results)


def test_compare_tells_a_real_difference_from_chance_and_refuses_unlike_tests():
    def p_value(other):
        return compare_evaluations(evaluation(0.2), other, ("a", "b")).rates["wer"]["p_value"]

    assert p_value(evaluation(0.5)) < 0.01 and p_value(evaluation(0.2001)) > 0.05 and p_value(evaluation(0.2)) == 1
    for other, message in ((evaluation(0.2, "other"), "text rules"), (evaluation(0.2, count=299), "test sets")):
        with pytest.raises(workbench.WorkbenchError, match=message):
            p_value(other)
