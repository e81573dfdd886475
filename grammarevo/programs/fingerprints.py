"""64-bit fingerprints of programs, and a bounded table of them."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating, element
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.population import Population

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def of_programs(population: Population, by_tree: bool) -> Integers:
    """A fingerprint of each program's text or, `by_tree`, of its derivation and constants."""
    if not by_tree:
        return _of_bytes(population.rendered.data, population.rendered.offsets)
    words = population.values.view(np.uint64) * MULTIPLIER + population.productions.view(np.uint32)
    return _fingerprint(words, population.offsets)


def of_forms(population: Population) -> Integers:
    """A fingerprint of each derivation, whatever its constants."""
    return _fingerprint(population.productions.astype(np.uint64), population.offsets)


def of_rows(rows: Floats) -> Integers:
    """A fingerprint of each row of a matrix."""
    words = (rows + 0.0).ravel().view(np.uint64)  # adding 0 makes -0.0 and 0.0 one
    return _fingerprint(words, np.arange(len(rows) + 1) * rows.shape[1])


@element
def _mixed(key: np.uint64, word: np.uint64) -> np.uint64:
    """Two rounds, since a word's high bits need a second to spread."""
    key = (key ^ word) * MULTIPLIER
    key = (key ^ (key >> np.uint64(29))) * MULTIPLIER
    return key ^ (key >> np.uint64(32))


@allocating
def _fingerprint(words: Integers, offsets: Integers) -> Integers:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for run in range(len(keys)):
        key = MULTIPLIER
        for word in range(offsets[run], offsets[run + 1]):
            key = _mixed(key, words[np.uint64(word)])
        keys[run] = key
    return keys


@allocating
def _of_bytes(data: Integers, offsets: Integers) -> Integers:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for run in range(len(keys)):
        start, stop = offsets[run], offsets[run + 1]
        key = _mixed(MULTIPLIER, np.uint64(stop - start))
        for at in range(start, stop, 8):
            word = np.uint64(0)
            if at + 8 <= len(data):  # a whole word compiles to one load
                for byte in range(8):
                    word |= np.uint64(data[np.uint64(at + byte)]) << np.uint64(8 * byte)
            else:
                for byte in range(stop - at):
                    word |= np.uint64(data[np.uint64(at + byte)]) << np.uint64(8 * byte)
            key = _mixed(key, word << np.uint64(8 * max(at + 8 - stop, 0)))
        keys[run] = key
    return keys


class Register:
    """Numbers fingerprints in their order of arrival."""

    def __init__(self, keys: Integers | None = None) -> None:
        self._keys = np.empty(0, np.uint64)
        self._table = np.zeros(0, np.int32)
        self.count = 0
        if keys is not None:
            self.enter(keys)

    @property
    def keys(self) -> Integers:
        """The fingerprints entered so far, in order."""
        return self._keys[: self.count]

    def enter(self, keys: Integers, most: int = ENDLESS) -> tuple[Integers, Integers]:
        """Each key's number, and the indices of the keys that are here for the first time.

        It stops once `most` new ones are in.
        """
        if self.count + len(keys) >= len(self._keys):
            known, capacity = self.keys, 1 << max(12, (self.count + len(keys)).bit_length())
            self._keys, self._table = (
                np.empty(capacity, np.uint64),
                np.zeros(2 * capacity, np.int32),
            )
            _enter(self._table, self._keys, 0, known, ENDLESS)
        numbers, new = _enter(self._table, self._keys, self.count, keys, most)
        self.count += len(new)
        return numbers, new


@allocating
def _enter(
    table: Integers, known: Integers, count: int, keys: Integers, most: int
) -> tuple[Integers, Integers]:
    numbers, new = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    mask, before = len(table) - 1, count
    for index in range(len(keys)):
        if count - before == most:
            return numbers[:index], new[:most]
        place = np.int64((keys[index] * MULTIPLIER) >> np.uint64(33)) & mask
        while table[place] and known[table[place] - 1] != keys[index]:
            place = (place + 1) & mask
        if not table[place]:
            known[count], new[count - before] = keys[index], index
            count += 1
            table[place] = count
        numbers[index] = table[place] - 1
    return numbers, new[: count - before]
