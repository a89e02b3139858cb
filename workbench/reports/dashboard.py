"""What the dashboard shows of each run, and the page that holds it."""

import json
from importlib import resources
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.files import write_text
from workbench.run import RUN_FILE, Run
from workbench.scoring.analysis import aligned
from workbench.scoring.evaluation import Evaluation
from workbench.scoring.rates import edit_counts, words_of
from workbench.text.english import ENGLISH_PHONES

COLUMNS = ["run", "language", "hours", "units", "source", "unseen_words", "wer", "cer", "ser", "per"]
BROWSED_UTTERANCES = 500  # a run; the worst
SIGNATURE = '<meta name="generator" content="asr-workbench">'


def describe_run(run: Run, name: str, split: str) -> dict[str, Any]:
    record, evaluation = run.record, run.evaluation(split)
    summary = evaluation.summary if evaluation else {}
    return {
        "run": name,
        "language": run.settings.name,
        "hours": record["hours"],
        "units": run.settings.units.kind,
        "source": run.source,
        **{key: summary.get(key) for key in ("unseen_words", "wer", "cer", "ser", "per")},
        "command": record["command"],
        "summary": summary or None,
        "before": _before_self_training(run, split),
        "history": run.history(),
        "rounds": record.get("rounds", []),
        "sounds": _sounds(summary.get("by_phone", {})),
        "utterances": _utterances(evaluation) if evaluation else [],
    }


def _before_self_training(run: Run, split: str) -> dict[str, Any] | None:
    if run.record["command"] != "self-train" or not (run.folder / run.record["parent"] / RUN_FILE).is_file():
        return None
    evaluation = Run.open(run.folder / run.record["parent"]).evaluation(split)
    return {key: evaluation.summary[key] for key in ("wer", "cer", "greedy")} if evaluation else None


def _sounds(by_phone: dict[str, dict[str, float]]) -> list[dict[str, Any]]:
    """Length and stress do not make a sound new."""
    return [
        {"phone": phone, "english": phone.strip("ːˈˌ") in ENGLISH_PHONES} | figures
        for phone, figures in by_phone.items()
    ]


def _utterances(evaluation: Evaluation) -> list[dict[str, Any]]:
    results, spaces = evaluation.results, evaluation.summary["spaces"]
    counts = edit_counts([result.reference for result in results], [result.hypothesis for result in results])
    rates = 100 * counts[:, :3].sum(1) / counts[:, 3].clip(1)
    return [
        {
            "id": results[index].id,
            "speaker": results[index].speaker,
            "cer": float(rates[index]),
            "pairs": list(
                aligned(words_of(results[index].reference, spaces), words_of(results[index].hypothesis, spaces))
            ),
        }
        for index in (-rates).argsort(kind="stable")[:BROWSED_UTTERANCES]
    ]


def write_page(runs: list[dict[str, Any]], split: str, out: Path) -> None:
    from plotly.offline import get_plotlyjs

    if out.exists():
        with out.open("rb") as file:
            if SIGNATURE.encode() not in file.read(1000):
                raise WorkbenchError(f"{out} exists and is not a dashboard. Choose another name with --out.")
    files = resources.files(__package__)
    style, script, body = (files.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html"))
    # Without a `<` in it, no transcript can end the script element.
    shown = {"split": split, "runs": runs, "english": sorted(ENGLISH_PHONES)}
    data = json.dumps(shown, ensure_ascii=False).replace("<", "\\u003c")
    write_text(
        out,
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">{SIGNATURE}\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" content="default-src data: blob: \'unsafe-inline\'">\n'
        f'<title>Speech workbench</title><link rel="icon" href="data:,"><style>{style}</style></head>\n<body>{body}\n'
        f'<script id="data" type="application/json">{data}</script>\n'
        f"<script>{get_plotlyjs()}</script>\n<script>{script}</script></body></html>\n",
    )
