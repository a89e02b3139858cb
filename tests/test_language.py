import pytest
from support import ROOT, write

from workbench import Language, WorkbenchError
from workbench.settings import parse_override

MINIMAL = 'name = "Ñ"\ncorpus = "data"\n'


def opened(folder, text, overrides=None):
    return Language.open(write(folder / "language.toml", text).parent, overrides)


def test_a_name_and_a_corpus_are_enough(tmp_path):
    language = opened(tmp_path, MINIMAL)
    assert language.path(language.settings.corpus[0].path) == tmp_path / "data"


def test_notepad_and_other_letter_case_give_the_clean_result(tmp_path):
    clean = opened(tmp_path, MINIMAL + '[text.replace]\n"Ch" = "c"\n').settings
    assert opened(tmp_path, '\ufeffName = "Ñ"\r\n\r\nCORPUS = "data"\r\n[Text.Replace]\r\n"Ch" = "c"').settings == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nminuts = 3", "Did you mean 'train.minutes'"),
        ("minutes = 3", "Did you mean 'train.minutes'"),
        ("[trian]\nminutes = 3", "Did you mean 'train'"),
        ("[train]\nminutes = -1", "train.minutes = -1"),
        ("[text]\nnoise = '('", "not a regular expression"),
        ("format = 2", "format version 2"),
        ("iso = “que”", "straight quotes"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(WorkbenchError, match=message):
        opened(tmp_path, MINIMAL + text)


def test_a_length_on_the_command_line_replaces_the_folders(tmp_path):
    train = opened(tmp_path, MINIMAL + "[train]\nepochs = 3", dict([parse_override("train.minutes=2")])).settings.train
    assert (train.minutes, train.epochs) == (2, None)


def test_an_override_reaches_every_corpus(tmp_path):
    settings = opened(tmp_path, 'name = "x"\ncorpus = ["a", "b"]', dict([parse_override("corpus.tier=tx@*")])).settings
    assert [corpus.tier for corpus in settings.corpus] == [("tx@*",)] * 2


@pytest.mark.parametrize("folder", sorted((ROOT / "languages").iterdir()), ids=lambda folder: folder.name)
def test_shipped_languages_are_valid(folder):
    from workbench.text.g2p import epitran_codes

    settings = Language.open(folder).settings
    assert settings.g2p.epitran in [None, *epitran_codes()]
    assert ("Untested" in (folder / "README.md").read_text()) == settings.corpus[0].path.startswith("hf:")
