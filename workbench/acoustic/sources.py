"""Finding a source model, on the Hugging Face hub or in a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.acoustic.encoder import Encoder, EnglishHead, Shape
from workbench.acoustic.parakeet import ParakeetEncoder
from workbench.acoustic.wav2vec2 import Wav2Vec2Encoder
from workbench.acoustic.whisper import WhisperEncoder
from workbench.errors import WorkbenchError, first_line
from workbench.files import reading

# By transformers' `model_type`.
FAMILIES: dict[str, type[Encoder]] = {
    "whisper": WhisperEncoder,
    "wav2vec2": Wav2Vec2Encoder,
    "hubert": Wav2Vec2Encoder,
    "wavlm": Wav2Vec2Encoder,
    "parakeet": ParakeetEncoder,
    "parakeet_ctc": ParakeetEncoder,
}


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path

    @classmethod
    def fetch(cls, name: str) -> Source:
        """A model that has been downloaded before is used without asking the hub."""
        folder = Path(name) if Path(name).is_dir() else _download(name)
        if not (folder / "config.json").is_file():
            raise WorkbenchError(f"{name} is neither a run nor a transformers model: it has no config.json.")
        return cls(name, folder)

    @property
    def shape(self) -> Shape:
        config = self._config()
        return FAMILIES[config.model_type].shape(config)

    def load(self, layers: int) -> tuple[Encoder, EnglishHead | None]:
        config = self._config()
        with reading(self.name, "a speech model"):
            return FAMILIES[config.model_type].pretrained(str(self.folder), config, layers)

    def _config(self) -> Any:
        import transformers

        # It would report each dropped layer as a surprise.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with reading(self.name, "a speech model"):
            config = transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise WorkbenchError(f"{self.name} is a {config.model_type} model. Supported: {', '.join(FAMILIES)}.")
        return config


def _download(name: str) -> Path:
    import huggingface_hub as hub

    # A path must not be sent to the hub as a name.
    if Path(name).is_absolute() or name.startswith(".") or (Path(name).parent.name and Path(name).parent.is_dir()):
        raise WorkbenchError(f"The source model {name} does not exist.")
    try:
        for weights in ("model.safetensors", "pytorch_model.bin"):
            cached = [hub.try_to_load_from_cache(name, file) for file in (weights, "config.json")]
            if all(isinstance(path, str) for path in cached):
                return Path(str(cached[0])).parent
        # Weights come last, so that finding them in the cache means that the rest is there.
        folder = Path(hub.snapshot_download(name, allow_patterns="*.json"))
        hub.snapshot_download(name, allow_patterns=["model.safetensors", "model-*.safetensors"])
        if not any(folder.glob("*.safetensors")):
            hub.snapshot_download(name, allow_patterns="pytorch_model*.bin")
    except Exception as error:  # the client raises its own errors, and those of its HTTP library
        raise WorkbenchError(
            f"The source model {name!r} is not a folder, and the Hugging Face hub did not give it: {first_line(error)}"
        ) from error
    return folder
