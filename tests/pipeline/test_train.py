import json
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch
from support import CORPORA, GENTLE, QUICK, ROOT, eaf, needs_corpora, options, script_of, wav, write

import workbench
from workbench.corpus.audio import load_audio, write_wav
from workbench.pipeline.learner import TRANSCRIPTS, Learner, stored_sentences
from workbench.training import dev as dev_module
from workbench.training import loop
from workbench.training.dev import DevSet
from workbench.training.step import Gradients

TINY = QUICK | {
    "train.steps": 60,
    "train.hours": 0.02,
    "train.head_learning_rate": 3e-3,
    "train.batch_seconds": 6,
    "decode.beam": 1,
}


@pytest.fixture
def any_output(monkeypatch):
    """A random encoder needs more steps to start writing than a test of the plumbing can give it."""
    monkeypatch.setattr(loop, "SILENT", 0)


@pytest.fixture
def scored_early(monkeypatch):
    """Gives a short run a first point to compare its last with."""
    monkeypatch.setattr(loop.Trainer, "_dev_is_affordable", lambda trainer: not trainer.state.counters.history)


def weights(run):
    return safetensors.torch.load_file(run.folder / "model" / "weights.safetensors")


@pytest.mark.parametrize(
    ("family", "layers"),
    [("whisper", "all"), ("wav2vec2", 0), ("xls-r", 1), ("hubert", "all"), ("wavlm", 1), ("parakeet", "all")],
)
def test_every_family_learns(spanish, tiny, tmp_path, any_output, scored_early, family, layers):
    run = workbench.train(
        spanish, tmp_path, source=tiny[family], overrides=TINY | {"train.layers": layers, "train.steps": 30}
    )
    assert run.history()[-1]["loss"] < 0.9 * run.history()[0]["loss"]
    assert workbench.evaluate(run, "dev").summary["greedy"]["cer"] == pytest.approx(
        run.record["dev"]["greedy"]["cer"], abs=2
    )


@needs_corpora
def test_a_real_checkpoint_learns_real_speech(tmp_path, monkeypatch, scored_early):
    monkeypatch.setenv("WORKBENCH_CORPORA", str(CORPORA))
    monkeypatch.setattr("workbench.acoustic.head.WIDTH", 128)
    monkeypatch.setattr("workbench.pipeline.data.DEV_HOURS", 0.06)
    settings = QUICK | {"train.steps": 180, "train.batch_seconds": 8, "train.layers": 1, "train.masking": 0}
    settings |= {"train.pool": True, "train.learning_rate": 5e-4, "train.head_learning_rate": 3e-3}
    run = workbench.train(
        ROOT / "languages/kichwa",
        tmp_path,
        train_split="train-10min",
        source="openai/whisper-tiny.en",
        overrides=settings,
    )
    dev = run.record["dev"]
    assert dev["greedy"]["cer"] < min(30, run.history()[0]["cer"] / 2) and dev["decoded"]["wer"] < dev["greedy"]["wer"]


@pytest.mark.parametrize("units", ["phones", "pieces"])
def test_other_units_come_out_in_spelling(spanish, run, tmp_path, spoken, units):
    settings = QUICK | {"train.steps": 150 if units == "pieces" else 20, "train.layers": 1, "units.pieces": 45}
    settings |= {"train.batch_seconds": 6, "train.head_learning_rate": 3e-3, "train.masking": 0}
    other = workbench.train(spanish, tmp_path, units=units, source=run.folder, overrides=settings)
    evaluation = workbench.evaluate(other)
    assert evaluation.cer < 15 and ("per" in evaluation.summary) == (units == "phones")
    if units == "phones":
        assert set(workbench.Recognizer(other).transcribe(spoken[0][0], ipa=True).text) & set("ɾβðɣɲθʎx")


def test_unusable_clips_are_left_out_listed_and_kept_from_the_units(spanish, run, tmp_path, capsys):
    shutil.copytree(spanish.folder.parent / "corpus", corpus := tmp_path / "corpus")
    wav(corpus / "clips" / "crammed.wav", 0.3)
    write(corpus / "clips" / "broken.wav", "not audio")
    shutil.copy(corpus / "clips" / "test-000.wav", corpus / "clips" / "leak.wav")
    wav(corpus / "clips" / "long.wav", 35)
    additions = {
        "train": f"x\tcrammed.wav\t{'ab' * 15}\nx\tbroken.wav\ta\nx\tleak.wav\tжж\n",
        "test": "x\tlong.wav\tщщ carry\n",
    }
    for split, rows in additions.items():
        write(corpus / f"{split}.tsv", (corpus / f"{split}.tsv").read_text() + rows)
    trained = workbench.train(
        workbench.add(tmp_path / "x", corpus), tmp_path / "run", source=run.folder, overrides=QUICK | {"train.steps": 2}
    )
    listed = [line.split("\t")[:2] for line in (trained.training / "left-out.tsv").read_text().splitlines()[1:]]
    assert sorted(listed) == [["broken", "corrupt audio"], ["crammed", "transcript too long"], ["leak", "shared audio"]]
    assert "Left out: 1" in capsys.readouterr().err
    assert not {"ж", "щ"} & set(trained.load_model().units["graphemes"].symbols)
    assert workbench.evaluate(trained).results[-1].reference == "щщ carry"


def test_a_long_annotation_is_split_by_alignment_with_all_its_words(spanish, run, spoken, tmp_path):
    write_wav(tmp_path / "corpus/train/talk.wav", samples := np.concatenate([load_audio(path) for path, _ in spoken]))
    eaf(
        tmp_path / "corpus/train/talk.eaf",
        {("tx", ""): [(0, len(samples) / 16_000, text := " ".join(text for _, text in spoken))]},
    )
    for seed, split in enumerate(("dev", "test")):
        shutil.copy(spoken[seed][0], wav(tmp_path / f"corpus/{split}/talk.wav"))
        eaf(tmp_path / f"corpus/{split}/talk.eaf", {("tx", ""): [(0, 2, spoken[seed][1])]})
    language = workbench.add(tmp_path / "x", tmp_path / "corpus")
    with pytest.raises(workbench.WorkbenchError, match="too long"):
        workbench.train(language, tmp_path / "run", source="openai/whisper-tiny.en")
    trained = workbench.train(language, tmp_path / "run", source=run.folder, overrides=QUICK | {"train.steps": 1})
    assert " ".join(stored_sentences(trained, TRANSCRIPTS)) == text and trained.record["utterances"] > 2


@pytest.mark.parametrize(("steps", "cause"), [(8, "too short"), (100, "After [2-6]. steps.*learning_rate")])
def test_a_model_of_blanks_is_stopped_early_and_never_saved(spanish, tiny, tmp_path, monkeypatch, steps, cause):
    monkeypatch.setattr("workbench.acoustic.head.BLANK_PRIOR", 100.0)
    monkeypatch.setattr(loop, "SILENT_STEPS", 20)
    with pytest.raises(workbench.WorkbenchError, match=cause):
        workbench.train(spanish, tmp_path, source=tiny["whisper"], overrides=TINY | {"train.steps": steps})
    assert not (tmp_path / "run.json").exists() and not (tmp_path / "model").exists()


def test_an_interrupted_run_resumes_to_the_very_same_weights(spanish, tiny, tmp_path, monkeypatch, any_output):
    def train(name, **more):
        return workbench.train(
            spanish,
            tmp_path / name,
            source=tiny["whisper"],
            overrides=TINY | {"train.steps": 24, "train.batch_seconds": 3, "augment.copies": 1} | more,
        )

    whole, original = train("whole"), Gradients.__call__
    monkeypatch.setitem(loop.CHECKPOINT_SECONDS, "cpu", 0)
    for stop in (3, 17):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(
                Gradients,
                "__call__",
                lambda own, examples, step, letters, stop=stop: (
                    sys.exit() if step == stop else original(own, examples, step, letters)
                ),
            )
            train("resumed")
    with pytest.raises(workbench.WorkbenchError, match="unfinished run with other settings"):
        train("resumed", **{"train.seed": 1})
    checkpoint = tmp_path / "resumed/work/checkpoint.safetensors"
    checkpoint.write_bytes((content := checkpoint.read_bytes())[:-9])
    with pytest.raises(workbench.WorkbenchError, match="damaged"):
        train("resumed")
    checkpoint.write_bytes(content)
    torch.testing.assert_close(weights(train("resumed")), weights(whole), atol=0, rtol=0)
    # Caching the frozen blocks changes the speed alone.
    assert (
        train("uncached", **{"train.disk_gb": 0, "augment.effects": []}).history()[-1]["loss"]
        == train("cached", **{"augment.effects": []}).history()[-1]["loss"]
    )


def test_running_out_of_memory_splits_the_batch_and_then_checkpoints(
    spanish, tiny, tmp_path, monkeypatch, any_output, capsys
):
    original = Gradients._inputs

    def small_memory(own, examples, step):
        if len(examples) > 1 or (step > 1 and not own.network.checkpointing) or step > 2:
            raise torch.OutOfMemoryError
        return original(own, examples, step)

    def train(steps):
        return workbench.train(
            spanish, tmp_path / str(steps), source=tiny["whisper"], overrides=TINY | {"train.steps": steps}
        )

    monkeypatch.setattr(Gradients, "_inputs", small_memory)
    assert train(3).record["steps"] == 3
    said = capsys.readouterr().err
    assert said.index("each batch in 2 parts") < said.index("with checkpointing")
    with pytest.raises(workbench.WorkbenchError, match="One clip alone"):
        train(4)


def test_two_processes_make_the_same_updates_as_one(spanish, run, tmp_path):
    # Batches of one to three clips, so that the shards are uneven and sometimes empty.
    settings = QUICK | {
        "train.steps": 6,
        "train.batch_seconds": 5,
        "train.precision": "fp32",
        "train.masking": 0,
        "train.hours": 0.02,
    }
    alone = workbench.train(spanish, tmp_path / "one", source=run.folder, overrides=settings)
    clips, two = spanish.folder.parent / "corpus" / "untranscribed", tmp_path / "two"
    quick = options({"train.steps": 2, "self_train.rounds": 1})
    commands = [
        ["train", spanish.folder, "--source", run.folder, "--out", two, *options(settings)],
        ["self-train", two, "--out", tmp_path / "student", *quick],
    ]
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launch += ["--nproc-per-node=2"]
    subprocess.run([*launch, write(tmp_path / "commands.py", script_of(commands))], check=True, timeout=400)
    assert [p["loss"] for p in workbench.Run.open(two).history()[1:]] == pytest.approx(
        [p["loss"] for p in alone.history()[1:]], rel=1e-3
    )
    printed = subprocess.check_output(
        [*launch, "-m", "workbench", "transcribe", two, clips, "--format=jsonl"], text=True, timeout=200
    )
    assert [json.loads(line)["path"] for line in printed.splitlines()] == sorted(map(str, clips.iterdir()))
    rows = (tmp_path / "student/training/pseudo-labels-1.jsonl").read_text().splitlines()
    assert [json.loads(row)["audio_filepath"] for row in rows] == sorted(map(str, clips.iterdir()))


def test_finished_runs_and_other_files_are_never_overwritten(spanish, run, tmp_path):
    with pytest.raises(workbench.WorkbenchError, match="never overwritten"):
        workbench.train(spanish, run.folder, minutes=1)
    write(tmp_path / "model" / "mine.txt", "mine")
    with pytest.raises(workbench.WorkbenchError, match="not a run's"):
        workbench.train(spanish, tmp_path, minutes=1)


def test_languages_trained_together_each_get_a_run(spanish, run, tmp_path):
    other = workbench.add(tmp_path / "other", spanish.folder.parent / "corpus", overrides={"text.replace": {"ll": "y"}})
    runs = workbench.train_together(
        [spanish, other],
        tmp_path / "both",
        QUICK | {"train.source": str(run.folder), "train.steps": 4, "train.batch_seconds": 6},
    )
    assert [one.name for one in runs] == ["spanish", "other"] and all(workbench.evaluate(one).cer < 20 for one in runs)


def test_a_learning_curve_has_nested_subsets(spanish, run, tmp_path):
    runs = workbench.learning_curve(
        spanish, [0.01, 0.03], tmp_path, overrides=QUICK | {"train.source": str(run.folder), "train.steps": 1}
    )
    smaller, larger = (set((one.training / "trained-on.txt").read_text().split()) for one in runs)
    assert smaller < larger and [one.record["hours"] for one in runs] == pytest.approx([0.01, 0.03], abs=1e-3)


def test_adapt_adds_words_but_not_held_out_sentences(run, spoken, tmp_path):
    text = write(tmp_path / "news.txt", f"El ministro llega hoy. {spoken[0][1].upper()}!\nY dijo que {spoken[1][1]}\n")
    adapted = workbench.adapt(run, text, tmp_path / "adapted")
    assert "ministro" in adapted.load_model().language_models.words.index
    assert adapted.record["language_model"]["held_out_sentences_removed"] == 2
    torch.testing.assert_close(weights(adapted), weights(run), atol=0, rtol=0)


def test_self_training_labels_each_clip_once_and_leaves_held_out_audio_alone(spanish, run, spoken, tmp_path):
    corpus = spanish.folder.parent / "corpus"
    write_wav(tmp_path / "pool" / "converted.wav", 0.7 * load_audio(spoken[0][0]))
    settings = GENTLE | {"train.steps": 8, "train.batch_seconds": 4, "self_train.rounds": 2, "augment.copies": 1}
    student = workbench.self_train(run, [corpus, tmp_path / "pool"], tmp_path / "student", overrides=settings)
    rows = [json.loads(line) for line in (student.training / "pseudo-labels-2.jsonl").read_text().splitlines()]
    assert [row["audio_filepath"] for row in rows] == [
        *sorted(map(str, (corpus / "untranscribed").iterdir())),
        str(tmp_path / "pool/converted.wav"),
    ]
    assert rows[-1]["rejected"] == "duplicates dev or test" and {row["labelled_by"] for row in rows} == {"model"}
    # The to-do list comes back as training data alone, and only where it has been filled in.
    listing = (student.training / "to-transcribe.csv").read_text("utf-8").replace(",train,,", ",train,hola,", 5)
    listed = len(listing.splitlines()) - 1
    shutil.copytree(spanish.folder, tmp_path / "spanish"), (tmp_path / "corpus").symlink_to(corpus)
    grown = workbench.check(workbench.add(tmp_path / "spanish", write(tmp_path / "corrected" / "list.csv", listing)))
    assert [grown.splits[name]["utterances"] for name in ("train", "dev", "test")] == [120 + listed, 12, 12]
    assert sum(problem.kind == "empty transcript" for problem in grown.problems) == listed - 5
    assert [one["round"] for one in student.record["rounds"]] == [1, 2]
    assert student.record["dev"]["decoded"]["wer"] <= run.record["dev"]["decoded"]["wer"]


def test_a_student_that_collapses_is_stopped_and_the_old_model_is_kept(run, tmp_path, capsys):
    settings = {"train.steps": 12, "train.hours": 0.01, "train.learning_rate": 0.05, "self_train.rounds": 3}
    student = workbench.self_train(run, out=tmp_path, overrides=settings)
    assert "Stopped early" in capsys.readouterr().err and len(student.record["rounds"]) == 1
    torch.testing.assert_close(weights(student), weights(run), atol=0, rtol=0)


def test_a_pool_of_noise_and_silence_leaves_the_model_as_it_was(run, tmp_path, capsys):
    wav(tmp_path / "pool" / "noise.wav", 40)
    write_wav(tmp_path / "pool" / "silence.wav", torch.zeros(80_000).numpy())
    student = workbench.self_train(run, tmp_path / "pool", tmp_path / "student", overrides={"train.steps": 5})
    assert "did not help" in capsys.readouterr().err
    torch.testing.assert_close(weights(student), weights(run), atol=0, rtol=0)


def test_a_corpus_too_large_for_the_minutes_is_sampled_and_all_its_text_is_read(spanish, run, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.pipeline.data.duration", lambda path: 1000)
    monkeypatch.setattr("workbench.pipeline.start.CORE_SPEED", 0)
    monkeypatch.setattr("workbench.pipeline.start.MIN_HOURS", 0.1)
    settings = QUICK | {"train.steps": 1, "train.minutes": 5}
    sampled = workbench.train(spanish, tmp_path, source=run.folder, overrides=settings)
    assert sampled.record["utterances"] == 12 < run.record["utterances"]
    assert sampled.record["language_model"]["vocabulary"] == run.record["language_model"]["vocabulary"]


def test_a_pool_too_large_for_the_minutes_is_sampled(spanish, run, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.pipeline.self_train.POOL_EPOCHS", 10**9)
    monkeypatch.setattr("workbench.pipeline.self_train.MIN_POOL_HOURS", 0.005)
    student = workbench.self_train(run, out=tmp_path, minutes=5, overrides={"train.steps": 2})
    assert student.record["untranscribed_hours"] == pytest.approx(0.005, abs=0.001)


@needs_corpora
def test_a_pool_in_another_language_leaves_the_model_no_worse(run, tmp_path):
    clips = sorted((CORPORA / "hausa" / "clips").iterdir())[:20]
    student = workbench.self_train(run, clips, tmp_path, overrides={"train.steps": 12, "self_train.min_confidence": 0})
    assert student.record["steps"] and student.record["dev"]["decoded"]["wer"] <= run.record["dev"]["decoded"]["wer"]


@pytest.mark.parametrize("learn_words", [True, False])
def test_self_training_learns_words_apart_from_the_transcripts(spanish, run, tmp_path, monkeypatch, learn_words):
    # Three sentences of text, and a dev score that favours the larger vocabulary.
    def dev_score(learner, *_):
        rates = {"wer": 1000.0 - len(learner.model.language_models.words.vocabulary), "cer": 0.0}
        return {"greedy": rates, "decoded": rates}

    settings = QUICK | {"train.steps": 1, "train.hours": 0.003}
    seed = workbench.train(spanish, tmp_path / "seed", source=run.folder, overrides=settings)
    monkeypatch.setattr(Learner, "tune_decoder", dev_score), monkeypatch.setattr(Learner, "score_dev", dev_score)
    student = workbench.self_train(seed, overrides={"train.steps": 2, "self_train.learn_words": learn_words})
    adapted = workbench.adapt(student, write(tmp_path / "more.txt", "ministro"))
    old, new, later = (set(one.load_model().language_models.words.vocabulary) for one in (seed, student, adapted))
    assert (new > old) == learn_words == student.record["helped"] and later == new | {"ministro"}
    assert stored_sentences(student, TRANSCRIPTS) == stored_sentences(seed, TRANSCRIPTS)


def test_the_time_to_read_dev_is_told_from_a_few_clips(monkeypatch):
    seconds, clock = np.random.default_rng(0).uniform(1, 20, 90), SimpleNamespace(now=0, warming=7)
    monkeypatch.setattr(dev_module, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def read(network, clips):
        clock.now, clock.warming = clock.now + clock.warming + seconds[clips].sum() / 10, 0

    dev = SimpleNamespace(features=SimpleNamespace(clips=SimpleNamespace(seconds=seconds)), read=read)
    assert DevSet.reading_seconds(dev, None) == pytest.approx(seconds.sum() / 10)
    assert clock.now < 7 + seconds.sum() / 50


def test_a_short_run_reads_dev_once_and_keeps_the_time_for_it(spanish, run, tmp_path, monkeypatch):
    monkeypatch.setattr(DevSet, "reading_seconds", lambda *_: 200)
    with (
        mock.patch.object(DevSet, "read", autospec=True, side_effect=DevSet.read) as read,
        mock.patch("workbench.pipeline.train.Trainer", side_effect=loop.Trainer) as trainer,
    ):
        short = workbench.train(spanish, tmp_path, minutes=10, source=run.folder, overrides=QUICK | {"train.steps": 5})
    assert [point["step"] for point in short.history()] == [0, 5] and read.call_count == 2  # the parent, and the end
    assert short.record["dev"]["greedy"]["cer"] == min(point["cer"] for point in short.history())
    assert 300 < trainer.call_args.args[5] < 400
