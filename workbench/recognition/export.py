"""Models that run without the workbench."""

import logging
import shutil
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workbench.acoustic.device import Device
from workbench.acoustic.network import Network
from workbench.acoustic.wav2vec2 import Wav2Vec2Encoder
from workbench.corpus.audio import SAMPLE_RATE
from workbench.decoding.arpa import write_arpa
from workbench.errors import WorkbenchError, suggestion
from workbench.files import StrPath, atomic, refuse_existing, write_json, write_text
from workbench.model import Model, speller
from workbench.recognition.model_card import model_card
from workbench.run import Run, RunLike
from workbench.text.lexicon import LEXICON_FILE

WORTH_QUANTISING = 0.9  # of the time in fp32


def export(run: RunLike, format: str, out: StrPath) -> Path:
    """Writes the folder `out`, with a model card as its README.md."""
    if format not in EXPORTERS:
        raise WorkbenchError(f"Unknown format {format!r}. {suggestion(format, EXPORTERS)}")
    run, out = Run.open(run), Path(out)
    if not (out.is_dir() and not any(out.iterdir())):
        refuse_existing(out)
    model = run.load_model()
    model.network.place(Device(torch.device("cpu"), bf16=False))
    with atomic(out) as folder:
        folder.mkdir()
        EXPORTERS[format](model, folder)
        if format == "arpa" and "phones" in model.units:
            shutil.copyfile(run.folder / "model" / LEXICON_FILE, folder / LEXICON_FILE)
        write_text(
            folder / "README.md",
            model_card(run, format, speller(model.units).kind, sorted(f.name for f in folder.iterdir())),
        )
    return out


class _WholeModel(nn.Module):
    def __init__(self, network: Network, heads: list[str]) -> None:
        super().__init__()
        self.network, self.heads = network, heads

    def forward(self, waveform: Tensor) -> tuple[Tensor, ...]:
        emissions, _ = self.network(self.network.encoder.features(waveform[0])[None], None, start=0)
        return tuple(emissions[head] for head in self.heads)


def _onnx(model: Model, folder: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    heads = sorted(model.units, key=lambda kind: kind == "phones")
    samples = torch.export.Dim("samples", min=SAMPLE_RATE // 10)
    full, small = folder / "model.onnx", folder / "model.int8.onnx"
    logging.disable(logging.WARNING)  # both libraries narrate their passes
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                _WholeModel(model.network, heads).eval(),
                (torch.zeros(1, 3 * SAMPLE_RATE + 160),),
                input_names=["waveform"],
                output_names=["emissions", *heads[1:]],
                dynamic_shapes=({1: samples},),
                dynamo=True,
                verbose=False,
            )
        assert program
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this machine's paths
        program.save(full)
        spectrum = [
            node.name for node in program.model.graph if any("filters" in (v.name or "") for v in node.inputs if v)
        ]
        quantize_dynamic(full, small, ["MatMul"], per_channel=True, nodes_to_exclude=spectrum)
    finally:
        logging.disable(logging.NOTSET)
    if _seconds(small) > WORTH_QUANTISING * _seconds(full):
        small.unlink()
    write_json(
        folder / "units.json",
        {name: model.units[head].symbols for name, head in zip(["emissions", *heads[1:]], heads, strict=True)},
    )


def _seconds(path: Path) -> float:
    import onnxruntime

    session, times = onnxruntime.InferenceSession(path), []
    waveform = np.random.default_rng(0).normal(0, 0.1, (1, 5 * SAMPLE_RATE)).astype(np.float32)
    for _ in range(3):
        started = time.perf_counter()
        session.run(None, {"waveform": waveform})
        times.append(time.perf_counter() - started)
    return min(times)


def _transformers(model: Model, folder: Path) -> None:
    import transformers

    network, units = model.network, speller(model.units)
    encoder, architecture = network.encoder, network.architecture
    if (
        not isinstance(encoder, Wav2Vec2Encoder)
        or architecture.trunk
        or architecture.pool_before
        or network.head.upsample > 1
    ):
        raise WorkbenchError(
            "No stock transformers CTC class can express this model. Export it with --format onnx, or train with "
            "--source facebook/wav2vec2-base-960h (or any of its family) --set train.head=linear."
        )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config: Any = encoder.model.config
    config.update({"vocab_size": len(units), "pad_token_id": 0, "bos_token_id": None, "eos_token_id": None})
    stock = transformers.AutoModelForCTC.from_config(config)
    stock.base_model.load_state_dict(encoder.model.state_dict())
    stock.lm_head.load_state_dict(network.head.direct[units.kind].state_dict())
    stock.save_pretrained(folder)
    write_json(
        folder / "vocab.json", {"|" if unit == " " else unit: number for number, unit in enumerate(units.symbols)}
    )
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        str(folder / "vocab.json"),
        pad_token=units.symbols[0],
        bos_token=None,
        eos_token=None,
        clean_up_tokenization_spaces=False,
    )
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=encoder.config["normalise"])
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)


def _arpa(model: Model, folder: Path) -> None:
    write_arpa(model.language_models.words, folder / "words.arpa.gz")
    write_arpa(model.language_models.letters, folder / "characters.arpa.gz")


EXPORTERS = {"onnx": _onnx, "transformers": _transformers, "arpa": _arpa}
