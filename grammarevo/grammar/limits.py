"""How large a grammar may be. Each limit is far above real use."""

MAX_CHARACTERS = 32_000_000
MAX_RANGE = 100_000
MAX_REPEAT = 1_000
# The alternatives and symbols that all of a file's ranges and repeated parts may stand for.
MAX_EXPANSION = 1_000_000
MAX_SMALLEST_PROGRAM = 1_000_000
# Constants are held as doubles, which keep 15 digits exactly.
MAX_DIGITS = 15
