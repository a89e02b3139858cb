"""The command line: parse, call the API, print."""

import os
import signal
import sys
import time
from collections.abc import Sequence

from workbench.cli.parser import build_parser
from workbench.errors import WorkbenchError

INTERRUPTED = 130


def run(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    started = time.time()
    options = build_parser().parse_args(arguments)
    options.started = started
    from workbench.cli import commands

    try:
        getattr(commands, options.command.replace("-", "_"))(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # As the Python manual advises for `| head`: or the flush at exit would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (WorkbenchError, OSError) as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumable = options.command in ("train", "self-train", "curve", "demo")
        print("\nworkbench: stopped." + " Repeat the command to resume." * resumable, file=sys.stderr)
        return INTERRUPTED
    return 0


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run())
