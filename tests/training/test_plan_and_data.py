import itertools
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import noise, wav

from workbench.acoustic.device import Device
from workbench.acoustic.encoder import Shape
from workbench.settings import resolve
from workbench.training.augment import CHANCES, Effects, Remix, remix
from workbench.training.batches import DataSource, batches
from workbench.training.plan import Situation, make_plan

SMALL = Shape("whisper", 12, 768, 50, 7.1e6, 2e8, 10, 30)


def plan(hours, seconds=None, device="cpu", student=False, **overrides):
    settings = resolve(
        {"name": "x", "corpus": "x"}, {f"train.{key}": value for key, value in overrides.items()}, "test"
    )
    gpu = SimpleNamespace(is_gpu=True)
    where, rate = (gpu, 1e14) if device == "gpu" else (Device(torch.device("cpu"), device == "cpu"), 4e11)
    return make_plan(settings, Situation("small", SMALL, where, rate, hours, 0.2, seconds), student)


def test_frozen_output_is_cached_only_where_it_pays_and_fits():
    assert plan(1, 600).copies is not None
    assert plan(100, 600).copies is None
    assert plan(1, 600, disk_gb=0.1).copies is None
    assert plan(1, 3600, disk_gb=1).cache_gb <= 1


def test_dev_and_a_pool_are_cached_even_for_one_epoch():
    once = plan(1, epochs=1)
    assert (once.copies, once.cache_gb) == (None, pytest.approx(0.2 * 0.276, rel=0.01))
    assert plan(1, epochs=1, student=True).copies == 1
    assert plan(1, epochs=1, disk_gb=0).cache_gb == plan(1, epochs=1, device="gpu").cache_gb == 0


def test_more_time_trains_more_and_a_gpu_with_much_data_trains_all():
    assert plan(1, 600).frozen > plan(1, 7200).frozen
    assert plan(500, device="gpu").frozen == 0


def test_a_short_run_in_fp32_makes_more_updates_unless_told_how_many():
    assert [plan(1, device="fp32", epochs=epochs).batch_seconds for epochs in (1, 4.5, 12)] == [8, 12, 16]
    assert plan(1, epochs=1).batch_seconds == plan(1, device="fp32", steps=100).batch_seconds == 16
    assert plan(1, device="fp32", epochs=1, batch_seconds=20).batch_seconds == 20


def test_masking_grows_with_repetition():
    assert [plan(1, epochs=epochs).masking for epochs in (1, 4.3, 8)] == [0, pytest.approx(0.09), 0.2]
    assert plan(1, epochs=1, student=True).masking > 0


@pytest.mark.parametrize(("layers", "frozen"), [(0, 11), (2, 9), ("all", 0)])
def test_which_layers_train_is_a_setting(layers, frozen):
    assert plan(1, 600, layers=layers).frozen == frozen


def source(count, repeats):
    clips = SimpleNamespace(seconds=np.random.default_rng(count).uniform(1, 9, count))
    return DataSource(SimpleNamespace(clips=clips), dict.fromkeys(range(count), "a"), {}, repeats, range(3))


def test_an_epoch_draws_each_clip_by_its_weight_in_batches_of_like_length():
    sources = [source(50, 2), source(200, 1)]
    epoch = list(itertools.takewhile(lambda batch: batch.cursor[0] == 0, batches(sources, 20, 0, (0, 0))))
    draws = Counter((draw.source, draw.clip) for batch in epoch for draw in batch.draws)
    assert draws == {(number, clip): own.repeats for number, own in enumerate(sources) for clip in own.texts}
    lengths = [[sources[draw.source].features.clips.seconds[draw.clip] for draw in batch.draws] for batch in epoch]
    assert max(map(sum, lengths)) < 29
    assert sum(len(own) * max(own) for own in lengths) < 1.06 * sum(map(sum, lengths))


def test_batches_resume_from_any_cursor():
    sources = [source(20, 1.5)]
    whole = list(itertools.islice(batches(sources, 20, 3, (0, 0)), 25))
    assert all(next(batches(sources, 20, 3, one.cursor)) == following for one, following in itertools.pairwise(whole))


@pytest.mark.parametrize("name", CHANCES)
def test_each_effect_changes_the_sound_reproducibly(name, tmp_path):
    effects, clean = Effects([name], [str(wav(tmp_path / "hum.wav", 0.5, 7))]), noise(1)
    first, again = ([effects(clean, np.random.default_rng(seed)) for seed in range(30)] for _ in range(2))
    assert all(map(np.array_equal, first, again, strict=True))
    assert not all(np.array_equal(clean, one) for one in first)
    assert all(one.dtype == np.float32 and np.abs(one).max() <= 1 for one in first)


@pytest.mark.parametrize("seed", range(10))
def test_a_remixed_batch_has_each_clip_as_it_would_be_alone(seed):
    random = np.random.default_rng(seed)
    clips = [torch.from_numpy(random.normal(size=(size, 3))).bfloat16() for size in random.integers(1, 60, 4)]
    remixes = [Remix.draw(len(clip), int(random.integers(1, 80)), 0.2, 0.02, random) for clip in clips]
    batch, lengths = remix(clips, remixes)
    for row, length, clip, one in zip(batch, lengths, clips, remixes, strict=True):
        expected = clip[one.rows].float().lerp(clip[one.other_rows].float(), one.other_share)
        torch.testing.assert_close(row[:length], expected * torch.from_numpy(one.kept)[:, None])
        assert not row[length:].any()


def test_masking_zeroes_about_its_share_and_none_changes_nothing():
    random, clip = np.random.default_rng(0), torch.rand(8000, 2)
    assert 0.08 < 1 - Remix.draw(8000, 8000, 0.1, 0.02, random).kept.mean() < 0.12
    assert remix([clip], [Remix.draw(8000, 8000, 0, 0.02, random)])[0][0].equal(clip)
