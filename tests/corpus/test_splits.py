import random
from collections import Counter

import pytest

from workbench.corpus.splits import assign_splits
from workbench.corpus.utterance import Utterance


def clips(numbers, speakers, recordings=10**9):
    return [Utterance(f"u{n}", f"r{n % recordings}", "x" * 20, f"s{n % speakers}", start=n, end=n + 1) for n in numbers]


def assign(pool, folder):
    return assign_splits(pool, lambda one: one.audio, ["test", "dev"], folder / "splits.tsv")


@pytest.mark.parametrize(("speakers", "recordings", "whole"), [(30, 10**9, "speaker"), (2, 40, "audio"), (1, 1, "id")])
def test_about_a_fifth_is_held_out_in_whole_groups(tmp_path, speakers, recordings, whole):
    splits = assign(pool := clips(range(600), speakers, recordings), tmp_path)
    sizes = Counter(splits.values())
    assert min(sizes["dev"], sizes["test"]) >= 30 and sizes["train"] >= 0.76 * 600
    assert len({(getattr(one, whole), splits[one.id]) for one in pool}) == len({getattr(one, whole) for one in pool})


def test_it_says_when_speakers_cannot_be_held_out(tmp_path, capsys):
    assign(clips(range(600), 6), tmp_path)
    assert "No speaker is small enough" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(5))
def test_no_clip_ever_moves_as_data_comes_and_goes(tmp_path, seed):
    chance, known = random.Random(seed), {}
    everything = clips(range(400), chance.choice([1, 3, 25]), chance.choice([2, 50]))
    for _ in range(5):
        for name, split in assign(chance.sample(everything, chance.randint(30, 400)), tmp_path).items():
            assert known.setdefault(name, split) == split


def test_a_test_clip_that_is_cut_again_stays_in_test(tmp_path):
    pool = clips(range(100), 1, 1)
    moved = next(one for one in pool if assign(pool, tmp_path)[one.id] == "test")
    moved.id, moved.start = "edited", moved.start + 0.1
    assert assign(pool, tmp_path)["edited"] == "test"


def test_a_hand_edited_file_keeps_its_edits_when_clips_are_added(tmp_path):
    (tmp_path / "splits.tsv").write_text("Why;Split;ID\nnoisy;Dev;u0\n")
    assert assign(clips(range(60), 30), tmp_path)["u0"] == "dev"
    header, first, *rest = (tmp_path / "splits.tsv").read_text().splitlines()
    assert header.endswith("\tWhy") and first.startswith("u0\tdev") and first.endswith("\tnoisy") and len(rest) == 59
