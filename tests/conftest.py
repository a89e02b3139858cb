import functools
import json
import os
import shutil
from unittest import mock

import pytest
from filelock import FileLock
from support import QUICK

import workbench


def pytest_collection_modifyitems(items):
    """One worker has long work that needs no `run` while the other trains it."""
    items.sort(key=lambda item: item.path.name != "test_version_1.py")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["WORKBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _quicker_commands():
    from workbench.decoding import tuning
    from workbench.training import plan

    plan.matmul_rate, tuning.TRIALS = functools.cache(plan.matmul_rate), (8, 4)


@pytest.fixture(scope="session")
def spanish(tmp_path_factory):
    """A language folder for 120 synthetic clips, which are in ../corpus with 16 untranscribed ones."""
    language = workbench.demo_language(tmp_path_factory.mktemp("demo"), clips=120)
    for file in sorted((language.folder.parent / "corpus" / "untranscribed").iterdir())[16:]:
        file.unlink()
    return language


@pytest.fixture(scope="session")
def run(spanish, tmp_path_factory, worker_id):
    """The first worker to need it trains it. Each gets a copy, since tests write into a run and beside it."""
    root = tmp_path_factory.getbasetemp()
    shared, own = (root if worker_id == "master" else root.parent) / "run", spanish.folder.parent / "run"
    with FileLock(shared.with_suffix(".lock")):
        if shared.is_dir():
            shutil.copytree(shared, own)
        else:
            shutil.copytree(train_run(spanish, own).folder, shared)
    return workbench.Run.open(own)


def train_run(language, folder):
    """Half of the smallest real checkpoint under a narrow head, trained until it reads the synthetic speech well."""
    settings = QUICK | {
        "train.steps": 220,
        "train.batch_seconds": 8,
        "train.keep_layers": 2,
        "train.layers": 1,
        "train.pool": True,
        "train.learning_rate": 5e-4,
        "train.head_learning_rate": 3e-3,
        "train.masking": 0,
        "units.phone_loss": 0.3,
        "decode.beam": 16,
    }
    with mock.patch("workbench.acoustic.head.WIDTH", 128):
        return workbench.train(language, folder, source="openai/whisper-tiny.en", overrides=settings)


@pytest.fixture(scope="session")
def recognizer(run):
    return workbench.Recognizer(run)


@pytest.fixture(scope="session")
def spoken(spanish):
    """The test clips, as (path, normalised text)."""
    from workbench.corpus.catalogue import read_catalogue

    return [(one.audio, spanish.normalise(one.text)) for one in read_catalogue(spanish).split("test")]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders of tiny random models, by family."""
    import torch
    import transformers as tf

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("models")
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    waves = shape | {
        "conv_dim": [16] * 7,
        "num_conv_pos_embeddings": 8,
        "num_conv_pos_embedding_groups": 2,
        "vocab_size": 29,
    }
    whisper = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 8}
    parakeet = tf.ParakeetEncoderConfig(**shape, subsampling_conv_channels=8).to_dict()
    models = {
        "whisper": tf.WhisperModel(tf.WhisperConfig(**whisper, encoder_attention_heads=2, decoder_attention_heads=2)),
        "wav2vec2": tf.Wav2Vec2ForCTC(tf.Wav2Vec2Config(**waves)),
        "xls-r": tf.Wav2Vec2Model(tf.Wav2Vec2Config(**waves, do_stable_layer_norm=True, feat_extract_norm="layer")),
        "hubert": tf.HubertModel(tf.HubertConfig(**waves)),
        "wavlm": tf.WavLMModel(tf.WavLMConfig(**waves)),
        "parakeet": tf.ParakeetForCTC(tf.ParakeetCTCConfig(encoder_config=parakeet, vocab_size=5, pad_token_id=4)),
    }
    for name, model in models.items():
        model.save_pretrained(root / name)
    letters = ["<pad>", "|", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    (root / "wav2vec2" / "vocab.json").write_text(json.dumps({letter: n for n, letter in enumerate(letters)}))
    (root / "parakeet" / "tokenizer.json").write_text(
        json.dumps({"model": {"vocab": {"▁": 0, "a": 1, "e": 2, "ch": 3}}})
    )
    return {name: root / name for name in models}
