"""A small corpus of synthetic Spanish, spoken by espeak-ng. It shows that things run, not how well."""

import ctypes
import random
from pathlib import Path

import numpy as np

from workbench.corpus.audio import FULL_SCALE, write_wav
from workbench.files import atomic, write_table

SUBJECTS = "la niña|el abuelo|mi hermana|un pescador|la maestra|el vecino|una mujer|su hijo|el médico|nuestra tía"
VERBS = "lleva|compra|busca|vende|guarda|prepara|encuentra|quiere|recoge|cuenta"
OBJECTS = (
    "maíz|agua fresca|dos gallinas|leña seca|pan dulce|naranjas|un sombrero|queso|las semillas|chocolate|flores|arroz"
)
ENDINGS = "en el mercado|junto al río|cada mañana|por la noche|para la fiesta|en la montaña|con su familia|los jueves"
ENDINGS += "|cerca del pueblo"
VOICES = {
    "train": ["m1", "m3", "m7", "f1", "f2", "f4"],
    "dev": ["m2", "f3"],
    "test": ["m4", "f5"],
    "untranscribed": ["m5", "m6", "f2"],
}
SHARES = {"train": 1, "dev": 0.1, "test": 0.1, "untranscribed": 0.5}
SYNCHRONOUS, RATE, PITCH, UTF_8 = 2, 1, 3, 1  # from espeak-ng's speak_lib.h


class Voice:
    def __init__(self) -> None:
        import espeakng_loader

        self._library = ctypes.CDLL(espeakng_loader.get_library_path())
        self.rate = self._library.espeak_Initialize(SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), 0)
        self._blocks: list[bytes] = []

        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
        def receive(samples: int, count: int, _: int) -> int:
            self._blocks.append(ctypes.string_at(samples, 2 * count) if samples else b"")
            return 0

        self._receive = receive  # the library holds only a pointer to it
        self._library.espeak_SetSynthCallback(receive)

    def say(self, text: str, voice: str, words_a_minute: int = 160, pitch: int = 50) -> np.ndarray:
        self._blocks.clear()
        self._library.espeak_SetVoiceByName(voice.encode())
        self._library.espeak_SetParameter(RATE, words_a_minute, 0)
        self._library.espeak_SetParameter(PITCH, pitch, 0)
        encoded = text.encode()
        self._library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, 1, 0, UTF_8, None, None)
        return np.pad(np.frombuffer(b"".join(self._blocks), np.int16) / FULL_SCALE * 0.8, self.rate // 8)


def generate_corpus(folder: Path, clips: int = 300) -> None:
    """In the Common Voice layout, with `untranscribed/` beside it. Dev and test have voices of their own."""
    chance, speaker = random.Random(0), Voice()
    parts = [choices.split("|") for choices in (SUBJECTS, VERBS, OBJECTS, ENDINGS)]
    sentences = iter(
        dict.fromkeys(" ".join(map(chance.choice, parts)).capitalize() + "." for _ in range(4 * clips + 50))
    )
    with atomic(folder) as partial:
        for split, voices in VOICES.items():
            rows = []
            for number in range(max(4, round(SHARES[split] * clips))):
                voice, name, sentence = (voices[number % len(voices)], f"{split}-{number:03d}.wav", next(sentences))
                samples = speaker.say(sentence, f"es+{voice}", chance.randint(140, 190), chance.randint(35, 65))
                write_wav(
                    partial / ("untranscribed" if split == "untranscribed" else "clips") / name, samples, speaker.rate
                )
                rows.append((voice, name, sentence))
            if split != "untranscribed":
                write_table(partial / f"{split}.tsv", ["client_id", "path", "sentence"], rows)
