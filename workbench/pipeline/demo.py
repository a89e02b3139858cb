"""The whole job, on a generated corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.corpus.synthetic import generate_corpus
from workbench.display import Displayable, Table
from workbench.files import StrPath, write_text
from workbench.language import SETTINGS_FILE, Language
from workbench.pipeline.add import add
from workbench.progress import notice
from workbench.run import Run
from workbench.scoring.evaluation import Evaluation
from workbench.settings import Overrides

SOURCE = "openai/whisper-base.en"
SYNTHETIC = "The speech is synthetic (espeak-ng, Spanish): this shows that the workbench runs, not how accurate it is."
SHOWN = 4


@dataclass(frozen=True)
class Demo(Displayable):
    run: Run
    before: list[str]
    evaluation: Evaluation

    def tables(self) -> Iterator[Table]:
        for before, result in zip(self.before, self.evaluation.results, strict=False):
            yield Table(
                result.id,
                [],
                [["said", result.reference], ["English model", before], ["fine-tuned", result.hypothesis]],
            )
        yield Table(
            f"Test WER {self.evaluation.wer:.1f}%, CER {self.evaluation.cer:.1f}%. The run is in {self.run.folder}.",
            [],
            [],
        )
        yield Table(SYNTHETIC, [], [])


def demo_language(folder: StrPath = "demo", clips: int = 300) -> Language:
    """The demo's language folder, made with its corpus if it is not there."""
    corpus, language = Path(folder, "corpus"), Path(folder, "spanish")
    if not corpus.exists():
        generate_corpus(corpus, clips)
    if not (language / SETTINGS_FILE).exists():
        write_text(language / "README.md", f"# Spanish\n\n{SYNTHETIC}\n")
        settings = {
            "name": "Spanish (synthetic)",
            "train.source": SOURCE,
            "self_train.audio": "../corpus/untranscribed",
        }
        add(language, corpus, "spa", settings | {"g2p.espeak": "es"})
    return Language.open(language)


def demo(out: StrPath = "demo", *, minutes: float | None = None, overrides: Overrides | None = None) -> Demo:
    from workbench.corpus.audio import load_audio
    from workbench.pipeline.evaluate import evaluate
    from workbench.pipeline.train import train

    notice(SYNTHETIC)
    run = train(demo_language(out), Path(out, "run"), minutes=minutes or 2, overrides=overrides)
    evaluation = evaluate(run)
    clips = [load_audio(Path(out, "corpus", "clips", result.recording)) for result in evaluation.results[:SHOWN]]
    return Demo(run, _english_transcripts(clips), evaluation)


def _english_transcripts(clips: list[np.ndarray]) -> list[str]:
    """What the source model, with its own decoder, makes of the speech."""
    import huggingface_hub
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    huggingface_hub.utils.disable_progress_bars()
    processor = transformers.WhisperProcessor.from_pretrained(SOURCE)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(SOURCE)
    tokens = model.generate(**processor(clips, sampling_rate=16_000, return_tensors="pt"), max_new_tokens=24)
    return [text.strip() for text in processor.batch_decode(tokens, skip_special_tokens=True)]
