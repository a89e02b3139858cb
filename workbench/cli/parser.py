"""The commands and their options. Nothing heavy is imported, so that --help is quick."""

import argparse
from typing import Any

FORMATS = ["txt", "jsonl", "srt", "vtt", "ctm", "eaf", "textgrid"]
UNITS = ["graphemes", "phones", "pieces"]

# What several commands share: flags, and the keywords for `add_argument`.
SHARED: dict[str, dict[str, Any]] = {
    "language": {"metavar": "LANG", "help": "a language folder, or a name under languages/"},
    "run": {"metavar": "RUN", "help": "a run folder"},
    "--json": {"action": "store_true", "help": "print one JSON value"},
    "--minutes": {"type": float, "metavar": "M", "help": "end within this time, downloads aside"},
    "--train-split": {"metavar": "NAME", "help": "the split to train on (default: train)"},
    "--units": {"choices": UNITS, "help": "what the model writes (default: graphemes)"},
    "--source": {"metavar": "MODEL_OR_RUN", "help": "a hub name, a model folder or an earlier run"},
    "--device": {"choices": ["auto", "cpu", "cuda"]},
    "--language": {"metavar": "LANG", "help": "the language folder, if it has moved"},
    "--split": {"default": "test", "help": "default: test"},
    "--format": {"type": str.lower, "choices": FORMATS, "help": "default: by the suffix of --out"},
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="workbench", description="Give a language a speech recogniser.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, shared: str = "", out: str = "") -> Any:
        """Returns the new command's `add_argument`."""
        own = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        for flag in shared.split():
            own.add_argument(flag, **SHARED[flag])
        if out:
            own.add_argument("--out", metavar="PATH", help=out, required=name == "export")
        own.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="override a setting")
        return own.add_argument

    training = "--train-split --minutes --units --source --device --json"
    command("demo", "run the whole job on a small generated corpus", "--minutes --device", "default: demo")

    option = command("add", "write a language folder for a corpus")
    option("folder", metavar="FOLDER")
    option("--corpus", required=True, metavar="PATH", help="a folder, a file, or hf:NAME on the Hugging Face hub")
    option("--iso", metavar="CODE", help="the ISO 639-3 code, which suggests a G2P back end")

    option = command("check", "inspect the corpus and the settings", "language --json")
    option("--run", metavar="RUN", help="also rank the transcripts that this run thinks are wrong")

    option = command("lexicon", "write the pronunciation lexicon", "language --json", "default: standard output")
    option("--reference", metavar="FILE", help="score each G2P back end against this lexicon")

    option = command("train", "fine-tune a recogniser, or resume doing so", training, "default: runs/LANG")
    option("languages", nargs="+", metavar="LANG", help="several are trained together, with a run for each")
    option("--dry-run", action="store_true", help="print the plan, with its time, memory and disk")

    shared = "run --minutes --language --device --json"
    option = command("self-train", "improve a run on untranscribed audio", shared, "default: RUN-self-trained")
    option("--audio", nargs="+", action="extend", default=[], metavar="PATH", help="files or folders")

    option = command("adapt", "add words and a domain from text alone", "run --language --json", "default: RUN-adapted")
    option("--text", nargs="+", action="extend", required=True, metavar="FILE")

    option = command("curve", "train on growing amounts of data", f"language {training}", "default: runs/LANG-curve")
    option(
        "--hours", nargs="+", type=float, default=[], metavar="H", help="default: an eighth, a quarter, half and all"
    )

    command("evaluate", "score a run", "run --split --language --device --json")

    option = command("transcribe", "transcribe files or folders", "run --format --device", "a file or a folder")
    option("audio", nargs="+", metavar="AUDIO", help="audio, video, folders, or an ELAN file with empty segments")
    option("--greedy", action="store_true", help="without the language models")
    option("--nbest", type=int, default=0, metavar="N", help="add alternatives to jsonl")
    option("--ipa", action="store_true", help="write phones (phone models only)")
    option("--channels", action="store_true", help="each channel is a speaker")
    option("--rttm", metavar="FILE", help="take speakers from this file")

    option = command(
        "align", "find the times of a known transcript", "run --format --device", "default: standard output"
    )
    option("audio", metavar="AUDIO")
    option("text", metavar="TEXT", help="a text file, or the text itself")
    option("--corpus", metavar="TABLE", help="write the sentences as a .tsv corpus")

    option = command("search", "find keywords in recordings", "run --device --json")
    option("audio", nargs="+", metavar="AUDIO")
    option("--keywords", required=True, metavar="FILE", help="a word or phrase a line")
    option("--threshold", type=float, default=0.5, help="the lowest score to report (default: 0.5)")

    option = command("stream", "transcribe raw 16 kHz mono 16-bit audio from standard input", "run --device --json")
    option("--lookahead", type=float, default=1.0, metavar="SECONDS", help="until a word is final (default: 1)")
    option("--keyword", action="append", default=[], help="report this wake word when it is heard")
    option("--threshold", type=float, default=0.6, help="the lowest score of a wake word (default: 0.6)")

    option = command("score", "score any system's output", "--json")
    option("references", metavar="REF", help="lines of an id, a space and the text; or a .trn file")
    option("hypotheses", metavar="HYP")
    option("--language", metavar="LANG", help="apply this language's text rules first")

    option = command("compare", "test the difference between two runs", "--split --json")
    option("runs", nargs=2, metavar="RUN")

    option = command("dashboard", "write one HTML page comparing runs", "--split", "default: dashboard.html")
    option("runs", nargs="*", metavar="RUN", help="runs or folders of them (default: runs)")
    option("--audio", type=int, nargs="?", const=10, default=0, metavar="N", help="embed each run's N worst clips")
    option("--wandb", action="store_true", help="also send the tables to wandb, as tracking.wandb says")

    option = command("export", "write a model that runs without the workbench", "run", "a new folder")
    option("--format", required=True, choices=["onnx", "transformers", "arpa"])

    option = command("cache", "show or clear the caches", "--json")
    option("--clear", nargs="*", choices=["audio", "features", "emissions", "hub"], help="default: all")
    return parser
