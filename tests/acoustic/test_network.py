import numpy as np
import pytest
import torch
import transformers
from support import noise, units_for

from workbench import WorkbenchError
from workbench.acoustic.device import Device
from workbench.acoustic.network import Architecture, Network, pad, unpad
from workbench.acoustic.sources import Source
from workbench.acoustic.swap import start_from_english

FAMILIES = ["whisper", "wav2vec2", "xls-r", "hubert", "wavlm", "parakeet"]
CPU = Device(torch.device("cpu"), bf16=False)


def network_of(folder, pool_before=None):
    encoder, _ = Source.fetch(str(folder)).load(2)
    return Network(encoder, Architecture({"graphemes": 9}, [16, 3, 1], True, pool_before)).place(CPU)


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_our_pass_equals_transformers(tiny, family):
    waveform, network = noise(30 if family == "whisper" else 1.3), network_of(tiny[family])
    extractor = {"whisper": transformers.WhisperFeatureExtractor, "parakeet": transformers.ParakeetFeatureExtractor}
    inputs = extractor.get(family, transformers.Wav2Vec2FeatureExtractor)()(
        waveform, sampling_rate=16_000, return_tensors="pt"
    )
    stock = (transformers.ParakeetForCTC if family == "parakeet" else transformers.AutoModel).from_pretrained(
        tiny[family]
    )
    expected = (stock.encoder if family in ("whisper", "parakeet") else stock)(**inputs).last_hidden_state
    hidden, _ = network.run_blocks(network.encoder.features(torch.from_numpy(waveform))[None], None, 0, 3)
    hidden = stock.encoder.layer_norm(hidden) if family == "whisper" else network.encoder.finish(hidden)
    assert hidden.shape[1] == network.encoder.frames(len(waveform)) >= expected.shape[1] - 1
    torch.testing.assert_close(hidden, expected[:, : hidden.shape[1]], atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("pool_before", [None, 2])
@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_clip_beside_a_longer_one_gives_the_same_emissions(tiny, family, pool_before):
    network = network_of(tiny[family], pool_before)
    waveforms = [noise(seconds) for seconds in (0.51, 0.53, 0.54, 2.0)]
    features = [network.encoder.features(torch.from_numpy(waveform)) for waveform in waveforms]
    emissions, lengths = network(*pad(features, 8), start=0)
    for waveform, alone, batched in zip(waveforms, features, unpad(emissions["graphemes"], lengths), strict=True):
        assert len(batched) == network.frames(len(waveform))
        torch.testing.assert_close(
            batched, network(alone[None], None, start=0)[0]["graphemes"][0], atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_network_comes_back(tiny, family, tmp_path):
    network = network_of(tiny[family], 2).place(Device(CPU.where, bf16=True)).place(CPU)  # runs store bf16
    network.save(tmp_path)
    before, after = (one.emissions([noise(1)])[0]["graphemes"] for one in (network, Network.load(tmp_path).place(CPU)))
    np.testing.assert_allclose(before, after, atol=1e-5)
    assert str(tiny[family]) not in (tmp_path / "network.json").read_text()


def test_new_units_start_from_the_nearest_english_rows(tiny):
    encoder, english = Source.fetch(str(tiny["wav2vec2"])).load(2)
    units = {
        "graphemes": units_for(["añ ж"]),
        "phones": units_for(["a"], "phones", {"a": [("ɾ", "ʔ", "ɡ", "tʃ", "ɓ")]}),
    }
    network = Network(encoder, Architecture({name: len(own) for name, own in units.items()}, [], True, None))
    origins = {unit: origin for _, unit, origin in start_from_english(network.head, units, english)}
    assert [origins[unit] for unit in ("a", "ñ", "ж", "ɾ", "ʔ", "ɡ", "tʃ", "ɓ")] == [
        "'a'",
        "'n'",
        "'z' + 'h'",
        "'r'",
        "'t'",
        "'g'",
        "'c' + 'h'",
        "'b'",
    ]
    # Lower-case text meets an upper-case vocabulary here.
    assert torch.equal(network.head.direct["graphemes"].weight[:3], english.weight[[0, 1, 3]])


def test_other_kinds_of_model_are_refused(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(WorkbenchError, match="bert model"):
        Source.fetch(str(tmp_path)).load(1)
