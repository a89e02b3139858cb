"""A language's pronunciation lexicon."""

from pathlib import Path

from workbench.corpus.catalogue import UNCHECKED, read_catalogue
from workbench.files import StrPath, read_lines
from workbench.language import Language, LanguageLike
from workbench.settings import Overrides
from workbench.text.lexicon import Lexicon, Pronouncer


def lexicon(language: LanguageLike, *, reference: StrPath | None = None, overrides: Overrides | None = None) -> Lexicon:
    """For every word of the transcripts and the extra text. Each back end is scored against `reference`.

    This is a report for people and other tools. Training makes its own lexicon, without dev and test words.
    """
    opened = Language.open(language, overrides)
    splits = read_catalogue(opened).splits
    texts = {utterance.text for name, split in splits.items() if name not in UNCHECKED for utterance in split}
    lines = (line for part in (texts, *map(read_lines, opened.text_files())) for line in part)
    words = {word for line in lines for word in opened.normalise.words(opened.normalise(line))}
    return Pronouncer(opened.folder, opened.settings.g2p, opened.normalise).lexicon(
        words, Path(reference) if reference else None
    )
