"""espeak-ng, from the copy that `espeakng-loader` ships."""

import logging
from typing import Any

import regex

from workbench.errors import WorkbenchError, suggestion

LANGUAGE_SWITCH = regex.compile(r"\([\w-]+\)")


def _backend_class() -> Any:
    import espeakng_loader
    from phonemizer.backend import EspeakBackend
    from phonemizer.backend.espeak.wrapper import EspeakWrapper

    EspeakWrapper.set_library(espeakng_loader.get_library_path())
    EspeakWrapper.set_data_path(espeakng_loader.get_data_path())
    return EspeakBackend


def voices() -> list[str]:
    return list(_backend_class().supported_languages())


class Espeak:
    """Make one and keep it: each loads the library again and never frees it."""

    def __init__(self, voice: str) -> None:
        if voice not in (known := voices()):
            raise WorkbenchError(f"g2p.espeak = {voice!r}: espeak-ng has no such voice. {suggestion(voice, known)}")
        quiet = logging.Logger("phonemizer", logging.ERROR)
        self._backend = _backend_class()(voice, with_stress=True, language_switch="keep-flags", logger=quiet)

    def __call__(self, words: list[str]) -> list[tuple[list[str], bool]]:
        """Each word's phones, and whether espeak-ng read it as another language."""
        from phonemizer.separator import Separator

        # One word an entry: in running text espeak-ng joins short words together.
        lines = self._backend.phonemize(words, separator=Separator(phone=" ", word="|"), strip=True)
        return [(LANGUAGE_SWITCH.sub(" ", line).replace("|", " ").split(), "(" in line) for line in lines]
