"""Praat TextGrid."""

from pathlib import Path

from workbench.recognition.transcript import Transcript
from workbench.recognition.writers.tiers import tier_name, tiers_of


def textgrid(transcript: Transcript, _: Path) -> str:
    from praatio.utilities import constants, textgrid_io

    tiers = tiers_of(transcript)
    end = max(round(transcript.seconds, 3), 0.001, *(tier[-1][1] / 1000 for tier in tiers.values() if tier))
    described = [
        {
            "class": constants.INTERVAL_TIER,
            "name": tier_name(*key),
            "xmin": 0,
            "xmax": end,
            "entries": [constants.Interval(start / 1000, stop / 1000, text) for start, stop, text in intervals],
        }
        for key, intervals in tiers.items()
    ]
    return textgrid_io.getTextgridAsStr(
        {"xmin": 0, "xmax": end, "tiers": described}, "long_textgrid", includeBlankSpaces=True
    )
