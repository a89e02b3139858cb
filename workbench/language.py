"""A language folder."""

import os
import tomllib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from workbench.errors import WorkbenchError, suggestion
from workbench.files import FORMAT_VERSION, StrPath, check_format_version, files_under, read_text
from workbench.settings import Overrides, Settings, resolve
from workbench.text.normalise import Normaliser

SETTINGS_FILE = "language.toml"
LANGUAGES_FOLDER = Path("languages")
CORPORA_VARIABLE = "WORKBENCH_CORPORA"


@dataclass(frozen=True)
class Language:
    folder: Path
    settings: Settings
    writable: bool = True  # not where a run names a corpus that the folder does not

    @classmethod
    def open(cls, language: LanguageLike, overrides: Overrides | None = None) -> Language:
        """Opens a folder, or a name under `languages/`. `overrides` maps `section.key` to a value."""
        if isinstance(language, Language):
            return replace(language, settings=resolve(language.settings.model_dump(), overrides, "Settings"))
        file = _find_settings(Path(language))
        try:
            values = tomllib.loads(read_text(file))
        except tomllib.TOMLDecodeError as error:
            raise WorkbenchError(
                f"{file}: {error}. Text goes in straight quotes, and a Windows path in single ones: 'C:\\data'."
            ) from None
        check_format_version(values.get("format", FORMAT_VERSION), file)
        return cls(file.parent.resolve(), resolve(values, overrides, file))

    @property
    def name(self) -> str:
        return self.settings.name

    @cached_property
    def normalise(self) -> Normaliser:
        return Normaliser(self.settings.text)

    def path(self, setting: str) -> Path:
        """Where a path in the settings points."""
        setting = setting.replace("\\", "/")
        variable, _, rest = setting.partition("/")
        if variable != f"${CORPORA_VARIABLE}":
            return Path(os.path.normpath(self.folder / Path(setting).expanduser()))
        if not os.environ.get(CORPORA_VARIABLE):
            raise WorkbenchError(
                f"{self.name}'s corpus is {setting}. Set {CORPORA_VARIABLE} to the folder that holds {rest}/, "
                f"or run: workbench add {os.path.relpath(self.folder)} --corpus PATH/{rest}"
            )
        return Path(os.environ[CORPORA_VARIABLE], rest).expanduser().resolve()

    def text_files(self) -> list[Path]:
        """Extra text for the language models."""
        return files_under(self.folder / "text") if (self.folder / "text").is_dir() else []


LanguageLike = Language | StrPath


def _find_settings(given: Path) -> Path:
    for file in (given / SETTINGS_FILE, LANGUAGES_FOLDER / given / SETTINGS_FILE, given):
        if file.name == SETTINGS_FILE and file.is_file():
            return file
    known = [file.parent.name for file in LANGUAGES_FOLDER.glob(f"*/{SETTINGS_FILE}")]
    hint = suggestion(given.name, known) if known else "Make one with `workbench add`."
    raise WorkbenchError(f"No language {str(given)!r}: no {SETTINGS_FILE} there or under languages/. {hint}")


def source_setting(source: StrPath) -> str:
    """Paths in settings start at the language folder, and this one starts here."""
    return str(Path(source).resolve() if Path(source).exists() else source)
