"""Derivations to text, in compiled code."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grammarevo.programs.arrays import Flags, Floats, Integers, offsets_of
from grammarevo.programs.kernels import allocating
from grammarevo.programs.layout import Layout
from grammarevo.programs.numbers import LONGEST_NUMBER, write_numbers

INDENT = 2
OPEN, CLOSE, COLON, SPACE, NEW_LINE = b"{}: \n"


class Rendered(NamedTuple):
    """Texts in UTF-8. Text `i` is `data[offsets[i] : offsets[i + 1] - 1]`; a NUL follows each."""

    data: Integers
    offsets: Integers
    constant_nodes: Integers
    constant_starts: Integers  # where each constant's text begins; empty for indented grammars

    def texts(self) -> list[str]:
        """The texts as strings."""
        data = self.data.tobytes()
        texts = data.decode(errors="surrogatepass").split("\0")[:-1]
        if len(texts) == len(self.offsets) - 1:
            return texts
        # The programs have NULs of their own.
        bounds = zip(self.offsets.tolist(), self.offsets[1:].tolist())
        return [data[start : stop - 1].decode(errors="surrogatepass") for start, stop in bounds]

    def take(self, texts: Integers) -> "Rendered":
        """The texts at these indices. No constants may be marked in them."""
        data, offsets = _gather(self.data, self.offsets[texts], self.offsets[texts + 1])
        return self._replace(data=data, offsets=offsets)

    @classmethod
    def join(cls, parts: Sequence["Rendered"]) -> "Rendered":
        """The texts of all the parts, in order. No constants may be marked in them."""
        lengths = np.concatenate([part.offsets[1:] - part.offsets[:-1] for part in parts])
        data = np.concatenate([part.data for part in parts])
        return parts[0]._replace(data=data, offsets=offsets_of(lengths))


@allocating
def _gather(data: Integers, starts: Integers, stops: Integers) -> tuple[Integers, Integers]:
    offsets = np.empty(len(starts) + 1, np.int64)
    offsets[0] = 0
    for text in range(len(starts)):
        offsets[text + 1] = offsets[text] + stops[text] - starts[text]
    out = np.empty(offsets[-1], np.uint8)
    for text in range(len(starts)):
        start, at = starts[text], offsets[text]
        for byte in range(stops[text] - start):
            out[np.uint64(at + byte)] = data[np.uint64(start + byte)]
    return out, offsets


class _Pieces(NamedTuple):
    """The text before, between and after the children of each production."""

    first: Integers  # per production
    total: Integers  # per production: the most bytes that it writes
    start: Integers
    head: Integers  # the first eight bytes, as one word
    closes: Flags  # the last piece of its production
    data: Integers


@lru_cache(maxsize=16)
def _pieces_of(layout: Layout) -> _Pieces:
    pieces = []
    for production in layout.alternatives:
        pieces.append(b"")
        for symbol in production.symbols:
            if isinstance(symbol, str):
                pieces[-1] += symbol.encode(errors="surrogatepass")
            else:
                pieces.append(b"")
    first, start = offsets_of(layout.arity + 1), offsets_of([len(piece) for piece in pieces])
    total = np.diff(start[first])
    total[layout.first_constant :] = LONGEST_NUMBER
    closes = np.zeros(len(pieces), np.bool_)
    closes[first[1:] - 1] = True
    head = np.array([int.from_bytes(piece[:8], "little") for piece in pieces], np.uint64)
    return _Pieces(first, total, start, head, closes, np.frombuffer(b"".join(pieces), np.uint8))


def render(layout: Layout, productions: Integers, values: Floats, offsets: Integers) -> Rendered:
    """The text of each derivation."""
    pieces = _pieces_of(layout)
    nodes: Integers = np.empty(0, np.int64)
    numbers: Integers = np.empty(0, np.uint8)
    number_starts: Integers = np.zeros(1, np.int64)
    if layout.constants:
        nodes, numbers, number_starts = write_numbers(
            productions, values, layout.first_constant, layout.digits
        )
    data, ends, starts = _write(
        pieces, layout.first_constant, productions, offsets, numbers, number_starts
    )
    if not layout.grammar.indented:
        return Rendered(data, ends, nodes, starts)
    # The first pass, with no room to write in, finds the length.
    length = _indent(data, ends, np.empty(0, np.uint8))[-1]
    indented = np.empty(length, np.uint8)
    return Rendered(indented, _indent(data, ends, indented), nodes[:0], starts[:0])


@allocating
def _write(
    pieces: _Pieces,
    first_constant: int,
    productions: Integers,
    offsets: Integers,
    numbers: Integers,
    number_starts: Integers,
) -> tuple[Integers, Integers, Integers]:
    first, total, start, head, closes, data = pieces
    room = len(offsets) + 8
    for production in productions:
        room += total[np.uint64(production)]
    out, ends = np.empty(room, np.uint8), np.empty(len(offsets), np.int64)
    starts = np.empty(len(number_starts) - 1, np.int64)
    unfinished = np.empty(len(productions) + 1, np.int64)
    ends[0] = at = number = 0
    for program in range(len(offsets) - 1):
        top = 0
        for node in range(offsets[program], offsets[program + 1]):
            production = productions[np.uint64(node)]
            if production >= first_constant:
                starts[number] = at
                for source in range(number_starts[number], number_starts[number + 1]):
                    out[at] = numbers[source]
                    at += 1
                number += 1
            piece = first[np.uint64(production)]
            while True:
                # Always writing eight bytes compiles to one store, with no branch to mispredict.
                word = head[np.uint64(piece)]
                for byte in range(8):
                    out[np.uint64(at + byte)] = word >> np.uint64(8 * byte)
                source = start[np.uint64(piece)]
                length = start[np.uint64(piece + 1)] - source
                for byte in range(8, length):
                    out[np.uint64(at + byte)] = data[np.uint64(source + byte)]
                at += length
                if top == 0 or not closes[np.uint64(piece)]:
                    break
                top -= 1
                piece = unfinished[np.uint64(top)] + 1
            unfinished[np.uint64(top)] = piece
            top += 1
        out[at] = 0
        at += 1
        ends[program + 1] = at
    return out[:at], ends, starts


@allocating
def _indent(data: Integers, offsets: Integers, out: Integers) -> Integers:
    """Turn indentation marks into new lines, and drop blank lines, as PonyGE2 does."""
    ends = np.empty(len(offsets), np.int64)
    ends[0] = at = 0
    for program in range(len(offsets) - 1):
        source, stop = offsets[program], offsets[program + 1] - 1
        level = margin = 0
        while source < stop:
            line, blank, step = source, True, 0
            while source < stop and data[source] != NEW_LINE:
                if data[source] == OPEN and data[source + 1] == COLON:
                    step = 1
                elif data[source] == COLON and data[source + 1] == CLOSE:
                    step = -1
                if step:
                    break
                blank &= data[source] <= SPACE
                source += 1
            if not blank:
                lead = margin + (at > ends[program])
                if len(out):
                    for byte in range(lead):
                        out[at + byte] = SPACE if byte >= lead - margin else NEW_LINE
                    for byte in range(source - line):
                        out[at + lead + byte] = data[line + byte]
                at += lead + source - line
            level += step
            margin = INDENT * max(level, 0) if step else 0
            source += 2 if step else 1
        if len(out):
            out[at] = 0
        at += 1
        ends[program + 1] = at
    return ends
