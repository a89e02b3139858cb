"""A run's `model/` folder: all that recognition needs, and nothing that can run code."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from workbench.acoustic.network import Network
from workbench.decoding.decoder import Decoder, Tuning
from workbench.decoding.language_models import LanguageModels
from workbench.decoding.search import Limits, Weights
from workbench.errors import WorkbenchError
from workbench.files import read_json, reading, write_json, write_text
from workbench.settings import Settings, UnitKind
from workbench.text.g2p import RULES_FILE
from workbench.text.lexicon import LEXICON_FILE, Pronouncer, lexicon_text
from workbench.text.normalise import Normaliser
from workbench.text.units import Units

PIECES_FILE = "pieces.model"


@dataclass
class Model:
    """`units` has an entry for each of the network's heads, by kind."""

    settings: Settings
    network: Network
    units: dict[str, Units]
    pronouncer: Pronouncer
    language_models: LanguageModels
    tuning: Tuning

    @property
    def normalise(self) -> Normaliser:
        return self.pronouncer.normalise

    def decoder(self) -> Decoder:
        decode, units = self.settings.decode, self.units[self.settings.units.kind]
        if decode.vocabulary == "closed" and not units.has_boundaries:
            raise WorkbenchError("A closed vocabulary needs words, and this language is written without spaces.")
        boosts = {word: boost for phrase, boost in decode.boost.items() for word in units.words(self.normalise(phrase))}
        limits = Limits(decode.beam, open_vocabulary=decode.vocabulary == "open")
        tuning = self.tuning.searching() if boosts or not limits.open_vocabulary else self.tuning
        return Decoder(units, speller(self.units), self.language_models, limits, tuning, boosts)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        self.network.save(folder)
        self.language_models.save(folder)
        write_json(folder / "units.json", {kind: units.symbols for kind, units in self.units.items()})
        weights = self.tuning.weights and self.tuning.weights._asdict()
        write_json(folder / "decoder.json", {"weights": weights, "calibration": self.tuning.calibration})
        write_text(folder / LEXICON_FILE, lexicon_text(self.pronouncer.entries))
        if (rules := self.pronouncer.folder / RULES_FILE).is_file():
            shutil.copyfile(rules, folder / RULES_FILE)
        if "pieces" in self.units:
            (folder / PIECES_FILE).write_bytes(self.units["pieces"].piece_model)

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Model:
        pronouncer = Pronouncer(folder, settings.g2p, Normaliser(settings.text), stored=True)
        with reading(folder, "a model"):
            symbols: dict[UnitKind, list[str]] = read_json(folder / "units.json")
            pieces = (folder / PIECES_FILE).read_bytes() if "pieces" in symbols else b""
            units = {
                str(kind): Units(kind, own, pronouncer.normalise, pronouncer, pieces) for kind, own in symbols.items()
            }
            saved = read_json(folder / "decoder.json")
            weights = saved["weights"] and Weights(**{name: float(value) for name, value in saved["weights"].items()})
            network = Network.load(folder)
            if network.architecture.sizes != {kind: len(own) for kind, own in units.items()}:
                raise ValueError("units.json does not match the weights")
            return cls(
                settings, network, units, pronouncer, LanguageModels.load(folder), Tuning(weights, saved["calibration"])
            )


def speller(units: dict[str, Units]) -> Units:
    """The units that write ordinary spelling. Every model has one such head."""
    return next(own for own in units.values() if own.kind != "phones")
