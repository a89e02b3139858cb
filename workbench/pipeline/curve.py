"""The points of a learning curve."""

from collections.abc import Sequence
from pathlib import Path

from workbench.corpus.store import prepare
from workbench.files import StrPath
from workbench.language import Language, LanguageLike
from workbench.pipeline.data import catalogue_of
from workbench.pipeline.evaluate import evaluate
from workbench.pipeline.train import train
from workbench.run import RUNS_FOLDER, Run
from workbench.settings import Overrides

SHARES = (1 / 8, 1 / 4, 1 / 2, 1)


def learning_curve(
    language: LanguageLike,
    hours: Sequence[float] = (),
    out: StrPath | None = None,
    *,
    overrides: Overrides | None = None,
) -> list[Run]:
    """Trains and scores a run for each amount of data, by default from an eighth of it to all."""
    opened = Language.open(language, overrides)
    settings = opened.settings.train
    available = prepare(catalogue_of(opened).split(settings.split), settings.disk_gb).hours
    folder = Path(out or RUNS_FOLDER / f"{opened.folder.name}-curve")
    runs = []
    for amount in sorted({min(amount, available) for amount in hours or [share * available for share in SHARES]}):
        subset = {"train.hours": amount} if amount < available else {}
        runs.append(run := train(opened, folder / f"{amount:.3g}h", overrides=subset))
        if not run.evaluation():
            evaluate(run)
    return runs
