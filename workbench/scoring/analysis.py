"""Where the errors are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein

from workbench.scoring.rates import Score, Tokens, total

LENGTH_BANDS = ((3, "1-3 words"), (7, "4-7 words"), (15, "8-15 words"))
CONFUSIONS = 30


def aligned(reference: Tokens, hypothesis: Tokens) -> Iterator[tuple[str, str]]:
    """Pairs of tokens, with an empty string opposite a deletion or an insertion."""
    for tag, start, end, other_start, other_end in Levenshtein.opcodes(reference, hypothesis).as_list():
        said, heard = reference[start:end], hypothesis[other_start:other_end]
        yield from zip([""] * len(heard) if tag == "insert" else said, heard or [""] * len(said), strict=True)


def confusions(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> list[dict[str, Any]]:
    pairs = Counter(
        pair
        for reference, hypothesis in zip(references, hypotheses, strict=True)
        if reference != hypothesis
        for pair in aligned(reference, hypothesis)
        if pair[0] != pair[1]
    )
    return [
        {"reference": said, "hypothesis": heard, "count": count}
        for (said, heard), count in pairs.most_common(CONFUSIONS)
    ]


def missed_by_class(
    references: Sequence[Tokens], hypotheses: Sequence[Tokens], class_of: Callable[[str], str]
) -> dict[str, dict[str, float]]:
    """For each class of reference token: how many there are, and the percentage substituted or deleted."""
    counts: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        for said, heard in aligned(reference, hypothesis):
            if said:
                counts[name := class_of(said)] += 1
                missed[name] += said != heard
    return {name: {"count": count, "missed": 100 * missed[name] / count} for name, count in counts.most_common()}


def by_group(score: Score, labels: Sequence[str]) -> dict[str, dict[str, float]]:
    members = defaultdict(list)
    for index, label in enumerate(labels):
        members[label].append(index)
    return {
        label: {
            "utterances": len(indices),
            "wer": total(score.word_rows[indices]).rate,
            "cer": total(score.character_rows[indices]).rate,
        }
        for label, indices in members.items()
    }


def by_length(score: Score) -> dict[str, dict[str, float]]:
    longest = "16+ words"
    labels = [next((name for most, name in LENGTH_BANDS if words <= most), longest) for words in score.word_rows[:, 3]]
    groups = by_group(score, labels)
    return {name: groups[name] for name in [*(name for _, name in LENGTH_BANDS), longest] if name in groups}
