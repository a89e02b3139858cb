"""The README of an exported model."""

from collections.abc import Sequence

from workbench.errors import WorkbenchError
from workbench.files import read_text
from workbench.run import Run

EXAMPLES = {
    "onnx": """\
import itertools, json, sys, unicodedata, wave
import numpy as np, onnxruntime

with wave.open(sys.argv[1]) as file:  # 16 kHz, mono, 16 bits, 0.1 to 16 seconds
    waveform = np.frombuffer(file.readframes(file.getnframes()), "<i2").astype("float32") / 32768
units = json.load(open("units.json", encoding="utf-8"))["emissions"]
emissions = onnxruntime.InferenceSession("model.onnx").run(["emissions"], {"waveform": waveform[None]})[0][0]
text = "".join(units[unit] for unit, _ in itertools.groupby(emissions.argmax(-1)) if unit != 0)
print(unicodedata.normalize("NFC", " ".join(text.split())))""",
    "transformers": """\
import sys, wave
import numpy as np, transformers

with wave.open(sys.argv[1]) as file:  # 16 kHz, mono, 16 bits
    waveform = np.frombuffer(file.readframes(file.getnframes()), "<i2").astype("float32") / 32768
processor = transformers.Wav2Vec2Processor.from_pretrained(".")
model = transformers.AutoModelForCTC.from_pretrained(".")
logits = model(**processor(waveform, sampling_rate=16000, return_tensors="pt")).logits
print(" ".join(processor.decode(logits[0].argmax(-1)).split()))""",
    "arpa": """\
import kenlm

print(kenlm.Model("words.arpa.gz").score("a sentence"))""",
}


def model_card(run: Run, format: str, units: str, files: Sequence[str]) -> str:
    record, settings = run.record, run.settings
    try:
        credit = read_text(run.language().folder / "README.md").partition("\n")[2].strip()
    except WorkbenchError:
        credit = "The language folder, whose README credits the data, was not at hand."
    scores = {f"dev, {name}": rates for name, rates in record["dev"].items()}
    if test := run.evaluation():
        scores |= {"test, greedy": test.summary["greedy"], "test, decoded": test.summary}
    rows = "\n".join(f"| {name} | {rates['wer']:.1f} | {rates['cer']:.1f} |" for name, rates in scores.items())
    int8 = "\n`model.int8.onnx` was faster on the exporting machine. Its text can differ, and it has not been scored.\n"
    return f"""# {settings.name} speech recogniser

A CTC model over {units}, fine-tuned with asr-workbench from `{run.source}`,
whose licence applies, on {record["hours"]:.2f} hours of transcribed speech.
Files: {", ".join(f"`{name}`" for name in files)}.
{int8 * ("model.int8.onnx" in files)}
## Scores

| set | WER % | CER % |
| --- | --- | --- |
{rows}

The acoustic model alone gives the greedy text. Decoded scores use the workbench's language models.

## Use

```python
{EXAMPLES[format]}
```

## Data and credit

{credit}
"""
