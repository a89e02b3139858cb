"""Self-training from `train-10min`, against a control and an oracle; and training the three languages together.

Arguments pick corpora, `joint` or `report`. With `--minutes 30` every side gets that time, and nothing may run beside
it. Without it, the student makes three passes, and the control and the oracle make as many updates as it did.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np

import workbench
from benchmarks.common import CORPORA, RUNS, language, markdown, publish, rates, results, stored
from workbench.corpus.catalogue import read_catalogue
from workbench.pipeline import student
from workbench.training.pseudo_labels import Label

FOLDER = RUNS / "self-training"
SEED = {
    "train.split": "train-10min",
    "train.epochs": 20,
    "train.pool": True,
    "train.layers": 3,
    "tracking.wandb": "off",
}
STUDENT_EPOCHS = 3


def scores(run):
    return {
        "dev": run.record["dev"],
        "test": rates(run),
        "steps": run.record["steps"],
        "seconds": run.record["seconds"],
    }


def seed(corpus):
    return workbench.train(language(corpus), FOLDER / f"{corpus}-seed", overrides=SEED)


def untranscribed(corpus):
    """The true text of each file, which only the oracle reads."""
    opened = workbench.Language.open(language(corpus))
    return {str(Path(one.audio).resolve()): opened.normalise(one.text) for one in read_catalogue(opened).split("train")}


def compare(corpus, minutes):
    name, pool = f"{corpus} {minutes or 'steps'}", untranscribed(corpus)

    def folder(side):
        return FOLDER / f"{name} {side}".replace(" ", "-")

    def self_trained(side, settings):
        run = workbench.self_train(seed(corpus), list(pool), folder(side), overrides=settings)
        return scores(run) | {"rounds": run.record["rounds"]}

    def true_labels(own, name, features, description):
        # A clip that was cut from a longer file has no transcript of its own, and so is rejected as empty.
        return [Label(pool.get(one.audio, "") * (one.end is None), 1.0) for one in features.clips.utterances]

    stored("self_training", f"{corpus} seed", lambda: scores(seed(corpus)))
    length = {"train.minutes": minutes} if minutes else {"train.epochs": STUDENT_EPOCHS}
    steps = stored("self_training", f"{name} student", lambda: self_trained("student", length))["steps"]
    length = length if minutes else {"train.steps": steps}
    with mock.patch.object(student.Student, "_label", true_labels):
        stored("self_training", f"{name} oracle", lambda: self_trained("oracle", length | {"self_train.rounds": 1}))
    longer = SEED | {"train.epochs": None, "train.source": str(FOLDER / f"{corpus}-seed")} | length
    stored(
        "self_training",
        f"{name} longer",
        lambda: scores(workbench.train(language(corpus), folder("longer"), overrides=longer)),
    )


def joint():
    def together():
        runs = workbench.train_together([language(corpus) for corpus in CORPORA], FOLDER / "joint", SEED)
        return {run.name: scores(run) for run in runs}

    stored("self_training", "joint", together)


def report(minutes):
    found, rows, gains = results("self_training"), [], []
    for corpus in CORPORA:
        first = found[f"{corpus} seed"]
        longer, ours, oracle = (
            found[f"{corpus} {minutes or 'steps'} {side}"] for side in ("longer", "student", "oracle")
        )
        control = min(first, longer, key=lambda row: row["dev"]["decoded"]["wer"])
        start, bar, new, best = (row["test"]["wer"] for row in (first, control, ours, oracle))
        gains.append([100 * (bar - new) / bar, 100 * (start - new) / (start - best)])
        rows.append([corpus.title(), start, bar, new, best, *gains[-1], found["joint"][corpus]["test"]["wer"]])
    header = ["test WER", "seed", "control", "student", "oracle", "below control %", "recovery %", "joint seed"]
    publish("self-training", markdown(header, [*rows, ["mean", *[""] * 4, *np.mean(gains, 0), ""]]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*CORPORA, "joint", "report"])
    parser.add_argument("--minutes", type=int)
    options = parser.parse_args()
    for part in options.parts:
        joint() if part == "joint" else report(options.minutes) if part == "report" else compare(part, options.minutes)
