"""What training starts from: its device, its source model or earlier run, and the data that fits them."""

from dataclasses import dataclass, replace

import joblib
import torch

from workbench import processes
from workbench.acoustic import head
from workbench.acoustic.device import Device
from workbench.acoustic.encoder import Shape
from workbench.acoustic.network import Architecture, Network
from workbench.acoustic.sources import Source
from workbench.acoustic.swap import Swap, start_from_english, start_from_run
from workbench.corpus.utterance import Utterance
from workbench.language import Language
from workbench.pipeline.data import TrainingData, catalogue_of, load_training_data, within_reach
from workbench.pipeline.job import Job
from workbench.progress import notice, progress_bar
from workbench.recognition.alignment import split_long
from workbench.recognition.recognizer import Recognizer
from workbench.run import RUN_FILE, Run
from workbench.settings import Settings
from workbench.text.units import Units
from workbench.training.plan import Inherited, Plan, Situation, default_source, working_rate

# Times real time, on the high side. These are not measured, so that a repeated command picks the same clips.
CORE_SPEED, GPU_SPEED = 30, 5000
MIN_HOURS = 2  # take seconds to prepare
WHISPER_SECONDS = 30.0  # the default sources take no more


def start_device(settings: Settings) -> Device:
    device = Device.choose(settings.train.device, settings.train.precision)
    processes.join(on_cpu=not device.is_gpu)
    return device


@dataclass
class Start:
    """What training starts from: an earlier run, a named model, or one that the plan has yet to pick."""

    parent: Run | None = None
    source: Source | None = None

    @classmethod
    def find(cls, language: Language) -> Start:
        if not (name := language.settings.train.source):
            return cls()
        if (language.path(name) / RUN_FILE).is_file() or (language.path(name) / "work").is_dir():
            return cls(parent=Run.open(language.path(name)))
        with processes.first_goes_first():
            return cls(source=Source.fetch(str(language.path(name)) if language.path(name).exists() else name))

    @property
    def shape(self) -> Shape | None:
        if self.parent:
            return replace(Shape(**self.parent.record["shape"]), layers=self.parent.record["plan"]["layers"])
        return self.source.shape if self.source else None

    def max_seconds(self, settings: Settings) -> float:
        shape = self.shape
        return min(settings.train.max_seconds, shape.max_seconds if shape else WHISPER_SECONDS)

    def load_data(self, language: Language, device: Device) -> TrainingData:
        settings, catalogue, limit = (
            language.settings.train,
            catalogue_of(language),
            self.max_seconds(language.settings),
        )
        utterances, unheard = catalogue.split(settings.split), list[Utterance]()
        if settings.minutes and not settings.hours:
            speed = GPU_SPEED * processes.count() if device.is_gpu else CORE_SPEED * joblib.cpu_count()
            utterances, unheard = within_reach(utterances, max(MIN_HOURS, settings.minutes / 60 * speed), settings.seed)
        if unheard:
            notice(f"The time allows {len(utterances):,} clips. Of the other {len(unheard):,}, only the text is used.")
        data = load_training_data(language, catalogue, utterances, limit, must_have_clips=not self.parent)
        too_long = {problem.id for problem in data.left_out if problem.kind == "too long"}
        if self.parent and (too_long or not data.texts):
            recognizer = Recognizer(self.parent, {"train.device": device.where.type})
            pieces = processes.share_out(
                lambda own: [split_long(recognizer, one, limit) if one.id in too_long else [one] for one in own],
                utterances,
            )
            data = load_training_data(language, catalogue, [piece for parts in pieces for piece in parts], limit)
        texts = (language.normalise(one.text) for one in progress_bar(unheard, "Reading text") if not one.problem)
        return replace(data, unheard_texts=[text for text in texts if text and text not in data.held_out_texts])

    def situation(
        self, job: Job, device: Device, hours: float, dev_hours: float, chosen: str | None = None
    ) -> Situation:
        rate, seconds = working_rate(device), processes.from_first(job.seconds_for_training())
        inherited = None
        if self.parent:
            inherited = Inherited(*(self.parent.record["plan"][key] for key in ("pool_before", "head")))
        elif not self.source:
            with job.off_the_clock(), processes.first_goes_first():
                self.source = Source.fetch(chosen or default_source(device, rate, seconds))
        name = self.parent.record["plan"]["source"] if self.parent else self.source.name if self.source else ""
        shape = self.shape
        assert shape
        return Situation(name, shape, device, rate, hours, dev_hours, seconds, inherited)

    def network(self, plan: Plan, units: dict[str, Units], seed: int) -> tuple[Network, Swap]:
        """The source's encoder under a new head."""
        torch.manual_seed(seed)
        sizes = {name: len(own) for name, own in units.items()}
        if self.parent:
            old = self.parent.load_model()
            network = Network(old.network.encoder, replace(old.network.architecture, sizes=sizes))
            return network, start_from_run(network.head, units, old.network.head, old.units)
        assert self.source
        encoder, english = self.source.load(plan.layers)
        trunk = [head.WIDTH, head.KERNEL, head.BLOCKS] if plan.head == "convolutional" else []
        network = Network(encoder, Architecture(sizes, trunk, bool(english) or not trunk, plan.pool_before))
        if english:
            return network, start_from_english(network.head, units, english)
        return network, [(name, unit, "random") for name, own in units.items() for unit in own.symbols]
