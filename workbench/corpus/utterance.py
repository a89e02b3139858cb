"""What every reader yields, and why a clip can be unusable."""

from dataclasses import dataclass

# Each problem, with what to do about it.
ADVICE = {
    "missing audio": "Put the file in the corpus folder, or correct its path.",
    "corrupt audio": "Copy or convert the file again.",
    "piped audio": "Commands in wav.scp are never run. Convert the audio and list the files.",
    "bad times": "The segment must start before it ends, and lie inside its recording.",
    "silent audio": "Check the microphone channel and the times.",
    "no speech": "Self-training passes over it.",
    "clipped audio": "It is still used. Record at a lower level where you can.",
    "empty transcript": "Transcribe it, or use the audio for self-training.",
    "transcript too long": "The text cannot fit in the audio. Check the times and the pairing.",
    "too long": "Split it, or train again with --source RUN, which splits it by alignment.",
    "overlapping speech": 'Give each speaker a channel in corpus.channels, or set corpus.overlap = "keep".',
    "other language": "Add its label to corpus.languages if it belongs in this model.",
    "rare character": "Correct it, or map it under [text.replace].",
    "look-alike character": "Map one form to the other under [text.replace].",
    "wrong script": "Retype it, or map it under [text.replace].",
    "digits": "Write numbers as spoken, or set text.numbers or [text.number_words].",
    "duplicate": "Remove the copy.",
    "shared audio": "The same audio is in dev or test, so training leaves it out.",
    "shared speaker": "Test scores will be better than those for new voices.",
    "shared sentence": "The language model has seen it, so test scores will be flattering.",
    "suspect transcript": "The model hears something else. Listen and correct it.",
    "not read": "See the detail.",
}


@dataclass(slots=True)
class Utterance:
    id: str
    audio: str
    text: str = ""
    speaker: str = ""
    split: str = ""  # empty where the corpus has none
    start: float = 0.0
    end: float | None = None
    channel: int | None = None  # from 1; None mixes all
    problem: str = ""  # a key of ADVICE, if the reader already knows that this cannot be used

    @property
    def place(self) -> tuple[str, float, float | None, int | None]:
        """Where its sound is."""
        return self.audio, self.start, self.end, self.channel


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str
    id: str
    detail: str = ""

    @property
    def advice(self) -> str:
        return ADVICE[self.kind]
