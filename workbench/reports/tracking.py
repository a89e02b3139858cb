"""Weights & Biases. It is offline unless the settings say otherwise, and it never stops a run."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench import processes
from workbench.errors import first_line
from workbench.progress import notice
from workbench.settings import Settings

# These name folders on the user's machine, or hold words of the language.
PRIVATE_SETTINGS = {"corpus": True, "self_train": {"audio"}, "decode": {"boost", "arpa"}, "augment": {"noise_folder"}}


class Tracker:
    """A wandb run for the length of a `with` block. Its files go under `folder`/wandb."""

    def __init__(self, folder: Path, settings: Settings, plan: Mapping[str, Any], job_type: str = "train") -> None:
        self._run: Any = None
        self._on = settings.tracking.wandb != "off" and processes.rank() == 0
        self._attempt(lambda: self._start(folder, settings, plan, job_type))

    def _start(self, folder: Path, settings: Settings, plan: Mapping[str, Any], job_type: str) -> None:
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # read on import
        (directory := folder.resolve()).mkdir(parents=True, exist_ok=True)
        os.environ.setdefault("WANDB_DATA_DIR", str(directory / "wandb"))
        import wandb

        online = settings.tracking.wandb == "online"
        if online and not wandb.login(timeout=0, prompt=False):
            notice("wandb has no login, so this run is kept offline. Run `wandb login`, then `wandb sync`.")
            online = False
        quiet = {"silent": True, "console": "off", "x_disable_stats": True, "init_timeout": 20}
        private = {
            "x_disable_meta": True,
            "x_disable_machine_info": True,
            "disable_git": True,
            "x_save_requirements": False,
        }
        self._run = wandb.init(
            project=settings.tracking.project,
            group=settings.name,
            job_type=job_type,
            name=directory.parent.name if directory.name == "training" else job_type,
            dir=directory,
            mode="online" if online else "offline",
            config=settings.model_dump(mode="json", exclude=PRIVATE_SETTINGS) | {"plan": dict(plan)},  # type: ignore[arg-type]
            reinit="create_new",
            settings=wandb.Settings(**quiet, **private, save_code=False),
        )

    def log(self, point: Mapping[str, Any]) -> None:
        self._attempt(lambda: self._run.log(dict(point)))

    def summarise(self, figures: Mapping[str, Any]) -> None:
        self._attempt(lambda: self._run.summary.update(dict(figures)))

    def table(
        self, name: str, header: Sequence[str], rows: Sequence[Sequence[Any]], charts: Sequence[str] = ()
    ) -> None:
        """`charts` are columns to draw as bars, against the first."""

        def send() -> None:
            import wandb

            def table() -> Any:
                return wandb.Table(columns=list(header), data=[list(row) for row in rows])

            bars = {f"{name} {column}": wandb.plot.bar(table(), header[0], column, title=column) for column in charts}
            self._run.log({name: table()} | bars)

        self._attempt(send)

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._on = self._run is not None
        self._attempt(lambda: self._run.finish(exit_code=int(failure is not None)))

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            if self._on:
                action()
        except Exception as error:
            self._on = False
            notice(f"Tracking has stopped, and the work goes on: {first_line(error)}")
