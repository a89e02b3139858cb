"""Every setting of `language.toml`, validated and frozen. docs/settings.md describes them."""

import copy
import tomllib
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import regex
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from workbench.errors import WorkbenchError, suggestion
from workbench.files import FORMAT_VERSION

Overrides = Mapping[str, Any]
UnitKind = Literal["graphemes", "phones", "pieces"]
Effect = Literal["warp", "gain", "noise", "reverb", "telephone"]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_as_list)
Names = Annotated[tuple[str, ...], OneOrMore]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class CorpusSettings(Section):
    path: str
    name: str = ""
    format: str | None = None
    config: str | None = None
    tier: Names = ()
    speaker_tier: str | None = None
    language_tier: str | None = None
    languages: Names = ()
    channels: dict[str, Count] = {}
    overlap: Literal["skip", "keep"] = "skip"
    columns: dict[Literal["id", "audio", "text", "speaker", "split", "start", "end"], str] = {}


class TextSettings(Section):
    case: Literal["lower", "turkic", "keep"] = "lower"
    letters: str = ""
    apostrophes: Literal["letter", "inside", "punctuation"] = "letter"
    remove: str = ""
    replace: dict[str, str] = {}
    graphemes: Names = ()
    noise: Names = (r"\[[^\[\]]*\]", r"<[^<>]*>")
    numbers: str | None = None
    number_words: dict[int, str] = {}
    spaces: bool = True

    @field_validator("noise")
    @classmethod
    def _patterns_compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None
        return patterns


class G2PSettings(Section):
    epitran: str | None = None
    espeak: str | None = None
    tone: bool = False
    length: bool = True
    stress: bool = False


class UnitSettings(Section):
    kind: UnitKind = "graphemes"
    pieces: Annotated[int, Field(ge=8, le=8000)] = 96
    phone_loss: Annotated[float, Field(ge=0)] = 0


class TrainSettings(Section):
    source: str | None = None
    split: str = "train"
    dev_split: str = "dev"
    hours: Positive | None = None
    minutes: Positive | None = None
    epochs: Positive | None = None
    steps: Count | None = None
    keep_layers: Count | None = None
    layers: Annotated[int, Field(ge=0)] | Literal["all"] | None = None
    head: Literal["convolutional", "linear"] | None = None
    pool: bool | None = None
    learning_rate: Positive | None = None
    head_learning_rate: Positive | None = None
    batch_seconds: Positive | None = None
    accumulate: Count = 1
    checkpointing: bool | None = None
    masking: Annotated[float, Field(ge=0, le=0.8)] | None = None
    max_seconds: Annotated[float, Field(gt=0, le=120)] = 30
    disk_gb: Annotated[float, Field(ge=0)] = 20
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    seed: Annotated[int, Field(ge=0)] = 0


class AugmentSettings(Section):
    effects: Annotated[tuple[Effect, ...], OneOrMore] = ("warp", "gain", "noise", "reverb", "telephone")
    noise_folder: str | None = None
    copies: Annotated[int, Field(ge=0)] | None = None
    tempo: Annotated[float, Field(ge=0, le=0.5)] = 0.1


class DecodeSettings(Section):
    beam: Annotated[int, Field(ge=1, le=4096)] = 32
    word_order: Annotated[int, Field(ge=1, le=6)] = 3
    character_order: Annotated[int, Field(ge=1, le=16)] = 10
    arpa: str | None = None
    vocabulary: Literal["open", "closed"] = "open"
    boost: dict[str, float] = {}


class SelfTrainSettings(Section):
    audio: Names = ()
    rounds: Count = 4
    min_confidence: Share = 0.3
    learn_words: bool = True


class TrackingSettings(Section):
    wandb: Literal["off", "offline", "online"] = "offline"
    project: str = "asr-workbench"


class Settings(Section):
    format: int = FORMAT_VERSION
    name: Annotated[str, Field(min_length=1)]
    iso: Annotated[str, Field(pattern="^[a-z]{3}$")] | None = None
    corpus: Annotated[tuple[CorpusSettings, ...], Field(min_length=1)]
    text: TextSettings = TextSettings()
    g2p: G2PSettings = G2PSettings()
    units: UnitSettings = UnitSettings()
    train: TrainSettings = TrainSettings()
    augment: AugmentSettings = AugmentSettings()
    decode: DecodeSettings = DecodeSettings()
    self_train: SelfTrainSettings = SelfTrainSettings()
    tracking: TrackingSettings = TrackingSettings()


LENGTHS = ("minutes", "epochs", "steps")


def parse_override(assignment: str) -> tuple[str, Any]:
    """`section.key=value` from a command line. A value that is not TOML is a string."""
    key, equals, value = assignment.partition("=")
    if not equals:
        raise WorkbenchError(f"--set {assignment}: write it as section.key=value.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value


def resolve(values: Mapping[str, Any], overrides: Overrides | None, origin: object) -> Settings:
    """Validates settings as read from `origin`, with dotted overrides laid over them."""
    merged = _lower_keys(copy.deepcopy(dict(values)), Settings)
    if "corpus" in merged:
        merged["corpus"] = [
            {"path": entry} if isinstance(entry, str) else entry for entry in _as_list(merged["corpus"])
        ]
    overrides = {key: value for key, value in (overrides or {}).items() if value is not None}
    if any(f"train.{length}" in overrides for length in LENGTHS):
        # A length on the command line replaces the folder's, whichever way that was given.
        overrides = {f"train.{length}": None for length in LENGTHS} | overrides
    for key, value in overrides.items():
        _assign(merged, key.split("."), value)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise WorkbenchError(f"{origin}: {_explain(error.errors()[0])}") from None


def _section_of(model: type[Section], key: object) -> type[Section] | None:
    field = model.model_fields.get(str(key))
    options = (field.annotation, *typing.get_args(field.annotation)) if field else ()
    return next((kind for kind in options if isinstance(kind, type) and issubclass(kind, Section)), None)


def _lower_keys(values: Any, model: type[Section] | None) -> Any:
    """Setting names in any case. The keys of a user's own tables, such as `replace`, stay."""
    if model and isinstance(values, list | tuple):
        return [_lower_keys(entry, model) for entry in values]
    if model and isinstance(values, dict):
        return {key.lower(): _lower_keys(value, _section_of(model, key.lower())) for key, value in values.items()}
    return values


def _assign(target: Any, path: list[str], value: Any) -> None:
    if isinstance(target, list):
        for entry in target:
            _assign(entry, path, value)
    elif not isinstance(target, dict):
        raise WorkbenchError(f"Cannot set {'.'.join(path)!r} inside a setting that is not a section.")
    elif len(path) == 1:
        target[path[0]] = value
    else:
        _assign(target.setdefault(path[0], {}), path[1:], value)


def setting_names(model: type[Section] = Settings) -> list[str]:
    names = []
    for key in model.model_fields:
        section = _section_of(model, key)
        names += [f"{key}.{inner}" for inner in setting_names(section)] if section else [key]
    return names


def _explain(error: Any) -> str:
    path = [part for part in error["loc"] if isinstance(part, str)][:2]
    name = ".".join(path)
    if error["type"] == "extra_forbidden":
        if isinstance(error["input"], dict) and len(path) == 1:
            return f"unknown section {name!r}. {suggestion(name, Settings.model_fields)}"
        misplaced = [known for known in setting_names() if known.split(".")[-1] == path[-1]]
        return f"unknown setting {name!r}. {suggestion(name, misplaced or setting_names())}"
    if error["type"] == "missing":
        return f"the setting {name!r} is missing."
    return f"{name} = {error['input']!r}: {error['msg'].removeprefix('Value error, ')}."
