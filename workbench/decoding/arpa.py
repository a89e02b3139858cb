"""N-gram models in the ARPA format, plain or gzipped."""

import gzip
import math
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
import regex

from workbench.decoding.ngram import IMPOSSIBLE, SPECIAL, UNKNOWN, NgramModel, Trie, build_trie, find_child
from workbench.errors import WorkbenchError
from workbench.files import atomic, read_lines

LOG_TEN = math.log(10)
SECTION = regex.compile(r"\\(\d+)-grams:")
SPACE = "<space>"  # the word boundary of a character model


def write_arpa(model: NgramModel, path: Path) -> None:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with atomic(path) as partial, opener(partial, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(_lines(model))


def _lines(model: NgramModel) -> Iterator[str]:
    trie, tokens = model.trie, [SPACE if token == " " else token for token in model.vocabulary]
    bounds = [0, 1]
    while bounds[-1] < len(trie.token):
        bounds.append(int(trie.children[bounds[-1]]))
    yield "\\data\\\n"
    yield from (f"ngram {order}={bounds[order + 1] - bounds[order]}\n" for order in range(1, len(bounds) - 1))
    names = [""]
    for order in range(1, len(bounds) - 1):
        nodes = slice(bounds[order], bounds[order + 1])
        parents = np.repeat(np.arange(len(names)), np.diff(trie.children[bounds[order - 1] : bounds[order] + 1]))
        names = [
            f"{names[p]} {tokens[t]}".lstrip()
            for p, t in zip(parents.tolist(), trie.token[nodes].tolist(), strict=True)
        ]
        yield f"\n\\{order}-grams:\n"
        weights = (trie.log_prob[nodes] / LOG_TEN).tolist(), (trie.backoff[nodes] / LOG_TEN).tolist()
        for name, log_prob, backoff in zip(names, *weights, strict=True):
            yield f"{log_prob:.7g}\t{name}" + (f"\t{backoff:.7g}\n" if backoff else "\n")
    yield "\n\\end\\\n"


def read_arpa(path: Path) -> NgramModel:
    index = {token: number for number, token in enumerate(SPECIAL)}
    orders: list[tuple[array, array]] = []  # for each: the tokens, and log probability and back-off
    for number, line in enumerate(read_lines(path), 1):
        if line.strip() == "\\end\\" and orders:
            break
        if line.startswith("\\") and SECTION.match(line):
            orders.append((array("i"), array("f")))
        elif orders and (fields := line.split()):
            order, (tokens, weights) = len(orders), orders[-1]
            try:
                log_prob, *backoff = map(float, [fields[0], *fields[order + 1 :]])
                words = ["<unk>" if word == "<UNK>" else word for word in fields[1 : order + 1]]
                tokens.extend([index[word] if order > 1 else index.setdefault(word, len(index)) for word in words])
                if len(words) < order or len(backoff) > 1 or math.isnan(log_prob + sum(backoff)):
                    raise ValueError
            except ValueError, KeyError:
                raise WorkbenchError(f"{path}, line {number}: not a {order}-gram of words listed as 1-grams.") from None
            weights.extend([log_prob, sum(backoff)])
    else:
        raise WorkbenchError(f"{path} is not a whole ARPA file: it needs \\1-grams: and \\end\\.")
    return NgramModel([" " if token == SPACE else token for token in index], _assemble(orders, len(index), path))


def _assemble(orders: list[tuple[array, array]], size: int, path: Path) -> Trie:
    weights = [np.zeros((size + 1, 2))]
    weights[0][:, 0] = IMPOSSIBLE
    weights[0][np.array(orders[0][0], int) + 1] = np.reshape(orders[0][1], (-1, 2)) * LOG_TEN
    if UNKNOWN not in orders[0][0]:
        # A closed model still has to score what follows a new word.
        weights[0][UNKNOWN + 1, 0] = np.median(weights[0][1:, 0])
    keys = np.arange(size, dtype=np.int64)  # parent * size + token, for every node but the root
    for order, (tokens, values) in enumerate(orders[1:], 2):
        grams = np.array(tokens, np.int64).reshape(-1, order)
        parents = grams[:, 0] + 1
        for column in grams.T[1:-1]:
            wanted = parents * size + column
            parents = np.searchsorted(keys, wanted).clip(max=len(keys) - 1) + 1
            if (keys[parents - 1] != wanted).any():
                raise WorkbenchError(f"{path}: a {order}-gram's first {order - 1} words are not listed.")
        new, firsts = np.unique(parents * size + grams[:, -1], return_index=True)
        keys = np.concatenate([keys, new])
        weights.append(np.reshape(values, (-1, 2))[firsts] * LOG_TEN)
    parent, token = np.divmod(np.concatenate([[0], keys]), size)
    trie = build_trie(token, parent, np.zeros_like(token), *np.concatenate(weights).clip(IMPOSSIBLE).T)
    _link_suffixes(trie, parent)
    return trie


@numba.njit(cache=True)
def _link_suffixes(trie: Trie, parent: np.ndarray) -> None:
    """In a pruned model the longest listed suffix can be more than one token shorter."""
    for node in range(trie.children[1], len(parent)):
        context = trie.suffix[parent[node]]
        while find_child(trie, context, trie.token[node]) < 0:
            context = trie.suffix[context]
        trie.suffix[node] = find_child(trie, context, trie.token[node])
