"""Turn a pretrained English acoustic model into a recogniser for another language.

Names are imported when they are first used, so that a command loads only what it needs.
"""

import importlib
import os
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# By default torch's threads spin so long for one another that one other busy program slows them tenfold.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
# httpcore2 2.19, under the hub's client, overflows on a timeout of over 24 days, which is how people say "never".
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"

_HOMES = {
    "Language": "language",
    "Recognizer": "recognition.recognizer",
    "Run": "run",
    "WorkbenchError": "errors",
    "adapt": "pipeline.adapt",
    "add": "pipeline.add",
    "check": "pipeline.check",
    "compare": "pipeline.score",
    "dashboard": "pipeline.report",
    "demo": "pipeline.demo",
    "demo_language": "pipeline.demo",
    "estimate": "pipeline.estimate",
    "evaluate": "pipeline.evaluate",
    "export": "recognition.export",
    "learning_curve": "pipeline.curve",
    "lexicon": "pipeline.lexicon",
    "nearest_letters": "text.english",
    "score": "pipeline.score",
    "self_train": "pipeline.self_train",
    "show_clip": "reports.plots",
    "show_training": "reports.plots",
    "train": "pipeline.train",
    "train_together": "pipeline.train",
    "transcribe_files": "pipeline.transcribe",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"workbench.{_HOMES[name]}"), name)
