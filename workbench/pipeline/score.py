"""Scoring any system's output, and comparing two runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import WorkbenchError
from workbench.files import StrPath
from workbench.progress import notice, some
from workbench.scoring.evaluation import Comparison, Evaluation, Result, compare_evaluations, summarise
from workbench.transcripts import read_keyed

if TYPE_CHECKING:
    from workbench.language import LanguageLike
    from workbench.run import RunLike
    from workbench.settings import Overrides


def score(
    references: StrPath,
    hypotheses: StrPath,
    *,
    language: LanguageLike | None = None,
    overrides: Overrides | None = None,
) -> Evaluation:
    """Texts are scored as written, unless a `language` or `overrides` give text rules."""
    said, heard = read_keyed(Path(references)), read_keyed(Path(hypotheses))
    if not said:
        raise WorkbenchError(f"{references} has no references.")
    if unknown := [name for name in heard if name not in said]:
        raise WorkbenchError(f"{hypotheses} has ids that {references} lacks: {some(unknown)}.")
    if missing := [name for name in said if name not in heard]:
        notice(f"{len(missing)} references have no hypothesis, and count as deletions: {some(missing)}.")
    spaces = True
    if language or overrides:
        from workbench.language import Language
        from workbench.settings import resolve
        from workbench.text.normalise import Normaliser

        bare = {"name": "-", "corpus": "-"}
        rules = (Language.open(language, overrides).settings if language else resolve(bare, overrides, "Settings")).text
        normalise, spaces = Normaliser(rules), rules.spaces
        said, heard = ({name: normalise(text) for name, text in side.items()} for side in (said, heard))
    results = [Result(name, text, heard.get(name, "")) for name, text in said.items()]
    return Evaluation(summarise(results, spaces) | {"missing": missing}, results)


def compare(first: RunLike, second: RunLike, split: str = "test") -> Comparison:
    """Uses each run's latest evaluation of `split`, and makes one where there is none."""
    from workbench.run import Run

    def evaluation(run: Run) -> Evaluation:
        if stored := run.evaluation(split):
            return stored
        from workbench.pipeline.evaluate import evaluate

        return evaluate(run, split)

    one, two = Run.open(first), Run.open(second)
    return compare_evaluations(evaluation(one), evaluation(two), (str(one.folder), str(two.folder)))
