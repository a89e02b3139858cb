"""One module a corpus format. Each has `find(folder)`, the files that are its own, and `read(folder, files)`."""

from collections.abc import Iterator

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.readers import (
    common_voice,
    elan,
    festvox,
    huggingface,
    kaldi,
    lhotse,
    nemo,
    sidecar,
    subtitles,
    table,
    textgrid,
    transcriber,
)
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError, suggestion
from workbench.progress import some

# In the order they are tried: a listing of the whole corpus comes before files that stand beside recordings.
READERS = {
    "common-voice": common_voice,
    "kaldi": kaldi,
    "festvox": festvox,
    "lhotse": lhotse,
    "nemo": nemo,
    "huggingface": huggingface,
    "elan": elan,
    "textgrid": textgrid,
    "transcriber": transcriber,
    "table": table,
    "subtitles": subtitles,
    "sidecar": sidecar,
}
# Formats that their suffix gives away. A folder can mix them, so those not taken are reported.
BY_SUFFIX = ("elan", "textgrid", "transcriber", "subtitles")


def detect_format(folder: CorpusFolder) -> str:
    for name, reader in READERS.items():
        if reader.find(folder):
            return name
    tables = folder.with_suffix(*table.SUFFIXES)
    if tables:
        raise WorkbenchError(f"{tables[0]}: {table.NO_HEADER}")
    raise WorkbenchError(
        f"No transcripts found in {folder.path}, which holds {some(map(folder.relative, folder.files)) or 'nothing'}. "
        f"Known formats: {', '.join(READERS)}. Audio without transcripts goes to `workbench self-train --audio`."
    )


def read_folder(folder: CorpusFolder) -> Iterator[Utterance]:
    name = folder.settings.format or detect_format(folder)
    if name not in READERS:
        raise WorkbenchError(f"corpus.format = {name!r} is unknown. {suggestion(name, READERS)}")
    files = READERS[name].find(folder)
    if not files:
        raise WorkbenchError(f"{folder.path} holds no files in the format {name!r}, which corpus.format names.")
    yield from READERS[name].read(folder, files)
    if name in BY_SUFFIX or name == "table":
        stems = {file.stem for file in files}
        for other in BY_SUFFIX:
            for file in READERS[other].find(folder):
                if file.stem not in stems:
                    folder.pass_over(file, f'Add a second [[corpus]] with format = "{other}" to use it.')
