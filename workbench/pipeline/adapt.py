"""New words and a new domain, from text alone."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from workbench.decoding.ngram import SPECIAL
from workbench.errors import WorkbenchError
from workbench.files import StrPath, files_under, fingerprint
from workbench.language import LanguageLike
from workbench.pipeline.data import catalogue_of, held_out_sentences, read_sentences
from workbench.pipeline.job import Job, already_done, claim
from workbench.pipeline.learner import (
    EXTRA_TEXT,
    HEARD_TEXT,
    TRANSCRIPTS,
    language_models_for,
    stored_sentences,
    write_sentences,
)
from workbench.progress import notice
from workbench.run import Run, RunLike, write_run
from workbench.settings import Overrides


def adapt(
    run: RunLike,
    text: StrPath | Sequence[StrPath],
    out: StrPath | None = None,
    *,
    language: LanguageLike | None = None,
    overrides: Overrides | None = None,
) -> Run:
    """Writes a run with the same acoustic model, whose language models have also read `text`."""
    parent = Run.open(run, overrides)
    model = parent.load_model()
    paths = [text] if isinstance(text, str | os.PathLike) else text
    files = [file for path in paths for file in files_under(Path(path))]
    try:
        corpus = parent.language(language)
        held_out, home = held_out_sentences(corpus, catalogue_of(corpus)), corpus.folder
    except WorkbenchError as error:
        if language is not None:
            raise
        notice(f"{error} Going on without checking the text for dev and test sentences.")
        held_out, home = set(), parent.folder / parent.record["language"]
    sentences, removed = read_sentences(files, model.normalise, held_out)
    if not sentences:
        raise WorkbenchError(
            "The text has no words left after the text rules and the removal of dev and test sentences."
        )
    job = Job(Path(out or f"{parent.folder.resolve()}-adapted"), None)
    identity = fingerprint([parent.record, parent.settings, *sentences])
    if already_done(job, [job.folder], identity):
        return Run.open(job.folder)
    with claim(job):
        if parent.settings.decode.arpa:
            raise WorkbenchError(
                "This run's word model came from decode.arpa. Add the text to that model, and train again."
            )
        transcripts, extra = (stored_sentences(parent, TRANSCRIPTS), stored_sentences(parent, EXTRA_TEXT) + sentences)
        known = len(model.language_models.words.vocabulary)
        read = extra + stored_sentences(parent, HEARD_TEXT)
        model.language_models = language_models_for(model.settings, model.units, model.pronouncer, transcripts, read)
        vocabulary = len(model.language_models.words.vocabulary)
        model.tuning = model.tuning.searching()
        shutil.copytree(
            parent.training, job.folder / "training", ignore=shutil.ignore_patterns("wandb"), dirs_exist_ok=True
        )
        write_sentences(job.folder / "training" / EXTRA_TEXT, extra)
        report = {"vocabulary": vocabulary - len(SPECIAL), "held_out_sentences_removed": removed}
        # The parent's decoded score is not this run's.
        facts = {
            "command": "adapt",
            "identity": identity,
            "language_model": report,
            "dev": {"greedy": parent.record["dev"]["greedy"]},
        }
        write_run(job.folder, model, home, parent, parent.record | facts)
        notice(f"Added {len(sentences):,} sentences and {vocabulary - known:,} new words.")
    return Run.open(job.folder)
