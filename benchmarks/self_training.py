"""Self-training from `train-10min`, against a control and an oracle; and training the three languages together.

Arguments pick corpora, `joint` or `report`. With `--minutes 30` every side gets that time, and nothing may run beside
it. Without it, the student makes three passes, and the control and the oracle make as many updates as it did.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np

import workbench
from benchmarks.common import CORPORA, RUNS, clips, language, markdown, publish, rates, results, stored
from workbench.corpus.catalogue import read_catalogue
from workbench.decoding.tuning import score_both, tune
from workbench.pipeline import student
from workbench.run import RUN_FILE
from workbench.training.pseudo_labels import Label

FOLDER = RUNS / "self-training"
SEED = {
    "train.split": "train-10min",
    "train.epochs": 20,
    "train.pool": True,
    "train.layers": 3,
    "tracking.wandb": "off",
}
AS_ORACLE = {"self_train.rounds": 1, "self_train.learn_words": False}
STUDENT_EPOCHS = 3


def scores(run):
    return {
        "dev": run.record["dev"],
        "test": rates(run),
        "steps": run.record["steps"],
        "seconds": run.record["seconds"],
    }


def seed(corpus):
    folder = FOLDER / f"{corpus}-seed"
    return (
        workbench.Run.open(folder)
        if (folder / RUN_FILE).exists()
        else workbench.train(language(corpus), folder, overrides=SEED)
    )


def with_language_models_of(other, run, corpus):
    """The run's acoustic model alone, with the decoder tuned on dev again."""
    recognizer = workbench.Recognizer(run)
    recognizer.model.language_models = other.load_model().language_models
    decoder = recognizer.model.decoder()
    dev, test = (
        (recognizer.network.emissions(waves), texts) for waves, texts in (clips(corpus, "dev"), clips(corpus, "test"))
    )
    scored = {"dev": tune(decoder, *dev, np.inf)["decoded"], "test": score_both(decoder, *test)["decoded"]}
    return {split: {"wer": score.wer, "cer": score.cer} for split, score in scored.items()}


def untranscribed(corpus):
    """The true text of each file, which only the oracle reads."""
    opened = workbench.Language.open(language(corpus))
    return {str(Path(one.audio).resolve()): opened.normalise(one.text) for one in read_catalogue(opened).split("train")}


def compare(corpus, minutes):
    name, pool = f"{corpus} {minutes or 'steps'}", untranscribed(corpus)

    def folder(side):
        return FOLDER / f"{name} {side}".replace(" ", "-")

    def self_trained(side, settings):
        run = workbench.self_train(
            seed(corpus), list(pool), folder(side), language=language(corpus), overrides=settings
        )
        same = {"same_models": with_language_models_of(seed(corpus), run, corpus)} if side == "student" else {}
        return scores(run) | same | {"rounds": run.record["rounds"]}

    def true_labels(own, teacher, name, features, description):
        # A clip that was cut from a longer file has no transcript of its own, and so is rejected as empty.
        return [Label(pool.get(one.audio, "") * (one.end is None), 1.0) for one in features.clips.utterances]

    stored("self_training", f"{corpus} seed", lambda: scores(seed(corpus)))
    length = {"train.minutes": minutes} if minutes else {"train.epochs": STUDENT_EPOCHS}
    steps = stored("self_training", f"{name} student", lambda: self_trained("student", length))["steps"]
    length = length if minutes else {"train.steps": steps}
    longer = SEED | {"train.epochs": None, "train.source": str(FOLDER / f"{corpus}-seed")} | length
    stored(
        "self_training",
        f"{name} longer",
        lambda: scores(workbench.train(language(corpus), folder("longer"), overrides=longer)),
    )
    with mock.patch.object(student.Student, "_label", true_labels):
        stored("self_training", f"{name} oracle", lambda: self_trained("oracle", length | AS_ORACLE))


def joint():
    def together():
        runs = workbench.train_together([language(corpus) for corpus in CORPORA], FOLDER / "joint", SEED)
        return {run.name: scores(run) for run in runs}

    stored("self_training", "joint", together)


def report(minutes):
    """A cell is empty until its runs have been made."""
    found, rows = results("self_training"), []
    for corpus in CORPORA:
        first = found[f"{corpus} seed"]
        longer, ours, oracle = (
            found.get(f"{corpus} {minutes or 'steps'} {side}") for side in ("longer", "student", "oracle")
        )
        control = longer and min(first, longer, key=lambda row: row["dev"]["decoded"]["wer"])
        sides = first, control, ours, ours and ours["same_models"], oracle, found.get("joint", {}).get(corpus)
        start, bar, new, same, best, together = (row["test"]["wer"] if row else np.nan for row in sides)
        gains = 100 * (bar - new) / bar, 100 * (start - same) / (start - best)
        rows.append([corpus.title(), start, bar, new, gains[0], same, best, gains[1], together])
    header = ["test WER", "seed", "control", "student", "below control %", "student, seed's LM", "oracle", "recovery %"]
    publish("self-training", markdown([*header, "joint seed"], rows).replace(" nan ", " "))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*CORPORA, "joint", "report"])
    parser.add_argument("--minutes", type=int)
    options = parser.parse_args()
    for part in options.parts:
        joint() if part == "joint" else report(options.minutes) if part == "report" else compare(part, options.minutes)
