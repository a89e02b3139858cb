"""Our decoder against pyctcdecode and flashlight-text, on the emissions of `benchmarks.accuracy`'s runs.

All read n-gram models of the training transcripts, are tuned on dev, and run on one core. It needs
`.ci/install-kenlm && pip install flashlight-text pygtrie && pip install --no-deps pyctcdecode`.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary

import workbench
from benchmarks.common import CORPORA, RUNS, clips, stored
from benchmarks.peer_decoding import TUNING_BEAM, descend, measure, pyctcdecode
from workbench.decoding.arpa import SPACE, write_arpa
from workbench.decoding.language_models import build_language_models
from workbench.pipeline.learner import TRANSCRIPTS, stored_sentences

BEAMS = (4, 8, 16, 50)


def _flashlight(decoder, read):
    return lambda emissions: read(decoder.decode(emissions.ctypes.data, *emissions.shape)[0])


def lexicon_free(units, folder, words):
    model = KenLM(str(folder / "letters.arpa"), Dictionary([SPACE if unit == " " else unit for unit in units.symbols]))

    def read(result):
        path = np.array(result.tokens)
        labels = path[(path != 0) & (np.diff(path, prepend=0) != 0)]
        return " ".join(map("".join, units.decode(labels)))

    def make(beam, weight, boundary):
        options = flashlight.LexiconFreeDecoderOptions(
            beam, 8, 20, weight, boundary, False, flashlight.CriterionType.CTC
        )
        return _flashlight(flashlight.LexiconFreeDecoder(options, model, 1, 0, []), read)

    return make, (1.0, 0.5), (0.3, 0.5)


def with_lexicon(units, folder, words):
    vocabulary = Dictionary([*words, "<unk>"])
    model, trie = KenLM(str(folder / "words.arpa"), vocabulary), flashlight.Trie(len(units), 1)
    for number, word in enumerate(words):
        trie.insert([*units.encode(word), 1], number, model.score(model.start(False), number)[1])
    trie.smear(flashlight.SmearingMode.MAX)

    def make(beam, weight, bonus):
        options = flashlight.LexiconDecoderOptions(
            beam, 12, 30, weight, bonus, -np.inf, 0, False, flashlight.CriterionType.CTC
        )
        decoder = flashlight.LexiconDecoder(options, trie, model, 1, 0, len(words), [], False)
        decode = _flashlight(decoder, lambda result: " ".join(words[word] for word in result.words if word >= 0))
        # A word ends only at a boundary, so the last one is given a frame of it.
        ending = np.where(np.arange(len(units)) == 1, 0, -30).astype(np.float32)
        return lambda emissions: decode(np.vstack([emissions, ending]))

    return make, (1.5, -1), (0.7, 2)


def compare(corpus):
    recognizer = workbench.Recognizer(RUNS / corpus)
    decoder, units = recognizer.decoder, recognizer.decoder.units
    dev, test = (
        ([clip["graphemes"] for clip in recognizer.network.emissions(waveforms)], texts)
        for waveforms, texts in (clips(corpus, "dev"), clips(corpus, "test"))
    )
    result = {"ours": {}}
    decoder.transcribe({"graphemes": dev[0][0]})
    for beam in (2, 4, 8, 32):
        decoder.limits = decoder.limits._replace(beam=beam)
        result["ours"][beam] = measure(lambda clip: decoder.transcribe({"graphemes": clip}), *test)
    with tempfile.TemporaryDirectory() as name:
        folder, texts = Path(name), stored_sentences(recognizer.run, TRANSCRIPTS)
        # The KenLM inside both peers stops at order 6.
        models = build_language_models(
            units, units, texts, [], recognizer.run.settings.decode.model_copy(update={"character_order": 6})
        )
        write_arpa(models.words, folder / "words.arpa")
        write_arpa(models.letters, folder / "letters.arpa")
        for peer in (pyctcdecode, lexicon_free, with_lexicon):
            make, start, steps = peer(
                units.symbols if peer is pyctcdecode else units, folder, models.words.vocabulary[3:]
            )
            best = descend(lambda point: measure(make(TUNING_BEAM, *point), *dev)["wer"], start, steps)
            result[peer.__name__] = {beam: measure(make(beam, *best), *test) for beam in BEAMS} | {"weights": best}
    return result


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for corpus in sys.argv[1:] or CORPORA:
        stored("decoders", corpus, lambda: compare(corpus))
