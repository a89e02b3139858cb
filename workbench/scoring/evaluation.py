"""A scored set of transcripts, with its analysis, and the comparison of two."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from workbench.display import Displayable, Table
from workbench.errors import WorkbenchError
from workbench.scoring import analysis
from workbench.scoring.intervals import Blocks, rate_intervals
from workbench.scoring.rates import Score, edit_counts, score_texts, total, words_of

ANALYSED_UTTERANCES = 5000  # confusions come from an even sample of larger sets


@dataclass(frozen=True, slots=True)
class Result:
    """One utterance's reference and what the recogniser made of it."""

    id: str
    reference: str
    hypothesis: str
    greedy: str | None = None
    speaker: str = ""
    recording: str = ""
    seconds: float = 0.0
    reference_phones: str | None = None  # with spaces between
    phones: str | None = None


@dataclass(frozen=True)
class Evaluation(Displayable):
    """`summary` is what `--json` prints; docs/dashboards.md lists its keys."""

    summary: dict[str, Any]
    results: Sequence[Result] = field(repr=False)

    @property
    def wer(self) -> float:
        return self.summary["wer"]

    @property
    def cer(self) -> float:
        return self.summary["cer"]

    @property
    def ser(self) -> float:
        return self.summary["ser"]

    def to_dict(self) -> dict[str, Any]:
        return self.summary

    def tables(self) -> Iterator[Table]:
        summary = self.summary
        rows = []
        for rate, unit in [("wer", "words"), ("cer", "characters")][:: 1 if summary["spaces"] else -1]:
            low, high = summary["intervals"][rate]
            greedy = summary.get("greedy", {}).get(rate)
            rows.append([rate.upper(), summary[rate], f"{low:.1f} to {high:.1f}", greedy, *summary[unit].values()])
        low, high = summary["intervals"]["ser"]
        rows.append(["SER", self.ser, f"{low:.1f} to {high:.1f}", summary.get("greedy", {}).get("ser"), *[None] * 4])
        if "per" in summary:
            rows.append(["PER", summary["per"], None, None, *summary["phones"].values()])
        speed = f", real-time factor {summary['real_time_factor']:.4f}" if "real_time_factor" in summary else ""
        interval = f"95% by {summary['intervals']['by']}"
        header = ["", "%", interval, "greedy", "substituted", "deleted", "inserted", "of"]
        yield Table(f"{summary['utterances']:,} utterances{speed}", header, rows)
        for key, title in (("by_speaker", "speaker"), ("by_length", "length"), ("by_vocabulary", "words")):
            if len(groups := summary.get(key, {})) > 1:
                rows = [[name[:24], *figures.values()] for name, figures in groups.items()]
                yield Table(f"By {title}", ["", *next(iter(groups.values()))], rows, limit=12)
        if pairs := summary["confusions"]["characters"][:10]:
            rows = [[repr(pair["reference"]), repr(pair["hypothesis"]), pair["count"]] for pair in pairs]
            yield Table("Commonest confusions", ["written", "heard", "count"], rows)


def _score(results: Sequence[Result], spaces: bool, attribute: str = "hypothesis") -> Score:
    return score_texts([result.reference for result in results], [getattr(r, attribute) for r in results], spaces)


def _blocks(results: Sequence[Result]) -> Blocks:
    return Blocks.choose(len(results), [r.speaker for r in results], [r.recording for r in results])


def summarise(results: Sequence[Result], spaces: bool, vocabulary: Container[str] | None = None) -> dict[str, Any]:
    score = _score(results, spaces)
    sample = results[:: -(-len(results) // ANALYSED_UTTERANCES)]
    said, heard = [r.reference for r in sample], [r.hypothesis for r in sample]
    words = [[words_of(text, spaces) for text in side] for side in (said, heard)]
    summary: dict[str, Any] = score.to_dict() | {
        "spaces": spaces,
        "intervals": rate_intervals(_blocks(results), score.word_rows, score.character_rows),
        "by_speaker": analysis.by_group(score, [result.speaker for result in results]),
        "by_length": analysis.by_length(score),
        "confusions": {"words": analysis.confusions(*words), "characters": analysis.confusions(said, heard)},
    }
    if results[0].greedy is not None:
        summary["greedy"] = _score(results, spaces, "greedy").to_dict()
    if vocabulary is not None:
        classes = analysis.missed_by_class(words[0], words[1], lambda word: "seen" if word in vocabulary else "unseen")
        unseen = classes.get("unseen", {"count": 0})["count"]
        summary |= {"by_vocabulary": classes, "unseen_words": 100 * unseen / max(sum(map(len, words[0])), 1)}
    if results[0].phones is not None:
        spoken = [(result.reference_phones or "").split() for result in results]
        recognised = [(result.phones or "").split() for result in results]
        counts = total(edit_counts(spoken, recognised))
        summary |= {"per": counts.rate, "phones": asdict(counts)}
        summary["greedy"]["per"] = counts.rate
        summary["by_phone"] = analysis.missed_by_class(spoken, recognised, str)
    return summary


@dataclass(frozen=True)
class Comparison(Displayable):
    """For `wer` and `cer`: both rates, the second minus the first, its interval and its p-value."""

    names: tuple[str, str]
    by: str
    rates: dict[str, dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return {"runs": self.names, "by": self.by} | self.rates

    def tables(self) -> Iterator[Table]:
        rows = [
            [
                name.upper(),
                *(figures[key] for key in ("first", "second", "difference")),
                "{:.2f} to {:.2f}".format(*figures["interval"]),
                f"{figures['p_value']:.3f}",
                "significant" if figures["p_value"] < 0.05 else "could be chance",
            ]
            for name, figures in self.rates.items()
        ]
        yield Table(f"Paired by {self.by}", ["", *self.names, "difference", "95% interval", "p", ""], rows)


def compare_evaluations(first: Evaluation, second: Evaluation, names: tuple[str, str]) -> Comparison:
    if first.summary["text_rules"] != second.summary["text_rules"]:
        raise WorkbenchError(f"{names[0]} and {names[1]} have different text rules, so their scores do not compare.")
    sides = [sorted(side.results, key=lambda result: result.id) for side in (first, second)]
    tests = [{(result.id, result.reference) for result in side} for side in sides]
    if different := tests[0] ^ tests[1]:
        raise WorkbenchError(
            f"{names[0]} and {names[1]} were scored on different test sets ({len(tests[0])} and {len(tests[1])} "
            f"utterances; {min(different)[0]} differs), so their scores do not compare."
        )
    spaces, blocks = first.summary["spaces"], _blocks(sides[0])
    one, two = (_score(side, spaces) for side in sides)
    rates = {}
    pairs = [("wer", one.word_rows, two.word_rows), ("cer", one.character_rows, two.character_rows)]
    for name, before, after in pairs[:: 1 if spaces else -1]:
        differences = np.sum(after[:, :3] - before[:, :3], axis=1)
        rates[name] = {
            "first": total(before).rate,
            "second": total(after).rate,
            "difference": total(after).rate - total(before).rate,
            "interval": blocks.interval(differences, before[:, 3]),
            "p_value": blocks.p_value(differences),
        }
    return Comparison(names, blocks.kind, rates)
