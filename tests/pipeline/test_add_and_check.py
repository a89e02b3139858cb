import numpy as np
import pytest
from support import CORPORA, needs_corpora, noise, wav, write

import workbench
from workbench.corpus.audio import write_wav
from workbench.corpus.catalogue import read_catalogue


def small_corpus(folder, first=0):
    for number in range(first, first + 20):
        wav(folder / f"{number % 20}.wav", seed=number)
        write(folder / f"{number % 20}.txt", "some words")
    return folder


def test_adding_a_second_corpus_keeps_edits_and_splits(tmp_path):
    language = workbench.add(tmp_path / "x", small_corpus(tmp_path / "one"), "tr")
    before = {one.id for one in read_catalogue(language).split("test")}
    file = write(tmp_path / "x" / "language.toml", "# mine\n" + (tmp_path / "x" / "language.toml").read_text())
    workbench.add(tmp_path / "x", tmp_path / "one")
    language = workbench.add(tmp_path / "x", small_corpus(tmp_path / "two", 20))
    splits = read_catalogue(language).splits
    assert file.read_text().startswith("# mine") and len(language.settings.corpus) == 2
    assert sum(map(len, splits.values())) == 40 and before < {one.id for one in splits["test"]}
    assert (language.settings.text.case, language.settings.g2p.epitran) == ("turkic", "tur-Latn")


def test_a_shipped_folder_is_pointed_at_the_users_copy(tmp_path, monkeypatch):
    monkeypatch.delenv("WORKBENCH_CORPORA", raising=False)
    write(tmp_path / "x" / "language.toml", 'name = "X"\n[[corpus]]\npath = "$WORKBENCH_CORPORA/one"\n')
    with pytest.raises(workbench.WorkbenchError, match="Set WORKBENCH_CORPORA"):
        workbench.check(tmp_path / "x")
    assert [own.path for own in workbench.add(tmp_path / "x", small_corpus(tmp_path / "one")).settings.corpus] == [
        "../one"
    ]


@needs_corpora
def test_chinese_is_found_to_have_no_spaces(tmp_path):
    assert not workbench.add(tmp_path, CORPORA / "formats/common-voice/zh-CN", "cmn").settings.text.spaces


@needs_corpora
def test_elan_without_its_media_is_refused_by_name(tmp_path):
    with pytest.raises(workbench.WorkbenchError, match=r"02 MASTER K2\.mp4"):
        workbench.add(tmp_path, CORPORA / "formats/elan-episode/Chapter2.eaf", overrides={"corpus.tier": "default"})
    assert not list(tmp_path.iterdir())


def test_check_finds_each_planted_fault_and_no_other(tmp_path):
    clips = tmp_path / "corpus" / "clips"
    texts = {
        "missing": "a",
        "corrupt": "a",
        "silent": "a",
        "clipped": "a",
        "empty": "...",
        "crammed": "ab" * 15,
        "long": "a",
    }
    texts |= {"digits": "a 12", "cyrillic": "aа", "greek": "aж", "rare": "aþ", "copy": "a", "leak": "a"}
    texts |= {f"fine{number}": "ab ba " * 10 for number in range(300)}
    for seed, name in enumerate([*texts, "test", "dev"]):
        wav(clips / f"{name}.wav", {"crammed": 0.3, "long": 31}.get(name, 1.5), seed)
    (clips / "missing.wav").unlink()
    write(clips / "corrupt.wav", "not audio")
    write_wav(clips / "silent.wav", np.zeros(16_000))
    write_wav(clips / "clipped.wav", 9 * noise(1))
    for copy, original in (("copy", "digits"), ("leak", "test")):
        (clips / f"{copy}.wav").write_bytes((clips / f"{original}.wav").read_bytes())
    for split, rows in {"train": texts, "dev": {"dev": "b"}, "test": {"test": "A!"}}.items():
        write(
            clips.parent / f"{split}.tsv",
            "client_id\tpath\tsentence\n" + "".join(f"me\t{n}.wav\t{t}\n" for n, t in rows.items()),
        )
    report = workbench.check(workbench.add(tmp_path / "x", clips.parent))
    assert {(problem.id, problem.kind) for problem in report.problems} == {
        ("missing", "missing audio"),
        ("corrupt", "corrupt audio"),
        ("silent", "silent audio"),
        ("clipped", "clipped audio"),
        ("empty", "empty transcript"),
        ("crammed", "transcript too long"),
        ("long", "too long"),
        ("digits", "digits"),
        ("cyrillic", "look-alike character"),
        ("greek", "wrong script"),
        ("rare", "rare character"),
        ("copy", "duplicate"),
        ("leak", "shared audio"),
        ("me", "shared speaker"),
        ("test", "shared sentence"),
    }
    assert report.utterances == len(texts) + 2 and "LATIN SMALL LETTER THORN" in str(report)


def test_a_run_ranks_a_swapped_transcript_first(tmp_path, spanish, run):
    corpus = spanish.folder.parent / "corpus"
    lines = (corpus / "train.tsv").read_text().replace("\ttrain-", f"\t{corpus}/clips/train-").splitlines()[:21]
    lines[5] = lines[5].rpartition("\t")[0] + "\tNuestra tía recoge chocolate los jueves junto al río."
    write(tmp_path / "corpus" / "all.tsv", "\n".join(lines))
    language = workbench.add(tmp_path / "x", tmp_path / "corpus", overrides={"train.split": "all"})
    suspects = [one.id for one in workbench.check(language, run=run).problems if one.kind == "suspect transcript"]
    assert suspects[0].endswith("train-004")
