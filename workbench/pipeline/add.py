"""Writing a language folder for a corpus."""

import itertools
import os
from pathlib import Path
from typing import Any

import tomlkit

from workbench.corpus.catalogue import open_folder, read_catalogue, read_utterances
from workbench.corpus.characters import count_characters, main_script
from workbench.corpus.readers import detect_format
from workbench.corpus.readers.huggingface import HUB_PREFIX
from workbench.corpus.utterance import ADVICE
from workbench.errors import WorkbenchError
from workbench.files import FORMAT_VERSION, StrPath, read_text, write_text
from workbench.language import CORPORA_VARIABLE, SETTINGS_FILE, Language
from workbench.progress import notice, some
from workbench.settings import Overrides, resolve
from workbench.text.g2p import suggest_backends
from workbench.text.normalise import is_written_without_spaces

DOTLESS_I = {"tur", "aze", "azj", "crh", "gag", "tat"}  # languages in which I is the capital of ı
SAMPLE_CLIPS = 2000
README = """# {name}

Corpus: `{corpus}`.

Write here where the recordings come from, their licence, and who is to be credited.
"""


def add(folder: StrPath, corpus: StrPath, iso: str | None = None, overrides: Overrides | None = None) -> Language:
    """Makes a language folder, or adds a corpus to one. What a user has written in it stays."""
    given, folder = folder, Path(folder).resolve()
    file = folder / SETTINGS_FILE
    overrides = {key: value for key, value in (overrides or {}).items() if value is not None}
    is_new = not file.exists()
    document: Any = (
        tomlkit.document() if is_new else tomlkit.parse(read_text(Language.open(folder).folder / SETTINGS_FILE))
    )
    if is_new:
        document.add(tomlkit.comment("docs/settings.md describes every setting. Paths start at this folder."))
        document.update(format=FORMAT_VERSION, name=folder.name.replace("_", " ").title())
    if iso:
        document.setdefault("iso", _three_letters(iso))
    entry = _entry(document, folder, os.fspath(corpus))
    for key, value in overrides.items():
        *sections, last = key.split(".")
        target = entry if sections[:1] == ["corpus"] else document
        for section in sections[target is entry :]:
            target = target.setdefault(section, tomlkit.inline_table() if target is not document else tomlkit.table())
        target[last] = value

    def language() -> Language:
        return Language(folder, resolve(document.unwrap(), None, "Settings"))

    source = open_folder(language(), next(own for own in language().settings.corpus if own.path == entry["path"]))
    sample = [utterance.text for utterance in itertools.islice(read_utterances(source), SAMPLE_CLIPS)]
    if is_new:
        _suggest_rules(document, "\n".join(sample))
    catalogue = read_catalogue(language())
    utterances = list({utterance.id: utterance for split in catalogue.splits.values() for utterance in split}.values())
    missing = sorted({one.audio or one.id for one in utterances if not os.path.isfile(one.audio)})
    if not any(os.path.isfile(utterance.audio) for utterance in utterances):
        if is_new:
            (folder / "splits.tsv").unlink(missing_ok=True)
        cause = next((one.problem for one in utterances if one.problem == "piped audio"), "missing audio")
        raise WorkbenchError(f"None of the audio of {corpus} can be read ({cause}): {some(missing)}. {ADVICE[cause]}")
    write_text(file, tomlkit.dumps(document))
    if not (folder / "README.md").exists():
        write_text(folder / "README.md", README.format(name=document["name"], corpus=entry["path"]))
    kind = "huggingface" if entry["path"].startswith(HUB_PREFIX) else source.settings.format or detect_format(source)
    notice(
        f"Wrote {file}: {kind} corpus; "
        + ", ".join(f"{len(own)} {name}" for name, own in catalogue.splits.items())
        + "."
    )
    if missing:
        notice(f"{len(missing)} audio files are missing: {some(missing)}.")
    if catalogue.problems:
        notice(f"Not taken as they stand: {some(f'{one.id} ({one.kind})' for one in catalogue.problems)}.")
    notice(f"Next: workbench check {given}")
    return Language.open(folder)


def _three_letters(code: str) -> str:
    import pycountry

    return getattr(pycountry.languages.get(alpha_2=code), "alpha_3", code.lower())


def _entry(document: Any, folder: Path, corpus: str) -> Any:
    """The [[corpus]] table for this corpus: one that has it, one that has lost it, or a new one."""
    path, place = corpus, Path(corpus).expanduser().resolve()
    if not corpus.startswith(HUB_PREFIX):
        if not place.exists():
            raise WorkbenchError(
                f"The corpus {corpus} does not exist. For a data set on the hub, write {HUB_PREFIX}NAME."
            )
        shared = Path(os.environ.get(CORPORA_VARIABLE) or folder).resolve()
        inside = shared != folder and place.is_relative_to(shared)
        path = (
            f"${CORPORA_VARIABLE}/{place.relative_to(shared).as_posix()}"
            if inside
            else Path(os.path.relpath(place, folder)).as_posix()
        )
    if not isinstance(listed := document.get("corpus", []), tomlkit.items.AoT):
        tables = tomlkit.aot()
        for own in listed if isinstance(listed, list) else [listed]:
            tables.append({"path": str(own)} if isinstance(own, str) else own.unwrap())
        document.pop("corpus", None)
        document["corpus"] = tables
    for entry in document["corpus"]:
        try:
            known = Language.open(folder).path(entry["path"])
        except WorkbenchError:
            known = None
        lost = not (known and known.exists()) and Path(entry["path"]).name == place.name
        if entry["path"] == path or (known and known.resolve() == place):
            return entry
        if lost:
            notice(f"{entry['path']} was not found, so it now points at {corpus}.")
            entry["path"] = path
            return entry
    # A name keeps a later corpus's ids apart from those that splits.tsv already has.
    name = {"name": f"{place.stem}-{len(document['corpus']) + 1}"} if document["corpus"] else {}
    document["corpus"].append({"path": path} | name)
    return document["corpus"][-1]


def _suggest_rules(document: Any, sample: str) -> None:
    script, iso = main_script(count_characters([sample])), document.get("iso")
    if is_written_without_spaces(sample):
        document.setdefault("text", tomlkit.table()).setdefault("spaces", False)
    if iso in DOTLESS_I and script == "LATIN":
        document.setdefault("text", tomlkit.table()).setdefault("case", "turkic")
    if "g2p" not in document and iso:
        backends = suggest_backends(iso, script)
        found = ", ".join(f"{name} {code}" for name, code in backends.items())
        notice(f"G2P: {found}." if found else f"No G2P back end covers {iso}, so spelling stands in for phones.")
        if backends:
            document["g2p"] = backends
