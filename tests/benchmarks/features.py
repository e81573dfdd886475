"""Time each feature through each interface, at one size and at ten times that.

    python tests/benchmarks/features.py [SECTION ...]

Growth is the ratio of the two times: 10 is linear in the size, and 1 is independent of it.
A row that is slow at its first size is paired with a tenth of that, unless --patient is given.
"""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from features_sections import SECTIONS

SLOW = 2.0  # seconds
STEEP = 20
COMMAND = [sys.executable, "-m", "grammarevo"]
# ru_maxrss would count the memory of the process that started this one, so this is for Linux only.
PEAKS = """
import re, sys, features_inputs as inputs, grammarevo
name, total = sys.argv[1], int(sys.argv[2])
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
early = []
def watch(search):
    if not early and search.evaluations >= total // 10:
        early.append(peak())
grammarevo.solve(inputs.QUERIES, inputs.text_fitness, algorithm=name, seed=1, evaluations=total,
                 callbacks=watch)
print(*early, peak())
"""


def cpu_time():
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(row, size, clock):
    """The size, the seconds and the units done."""
    job = row.prepare(size)
    started = clock()
    units = job()
    return size, clock() - started, units


def cells(row, arguments):
    size = max(row.size // 10, min(row.size, 20)) if arguments.quick else row.size
    tenth = max(size // 10, min(size, 5))
    measure(row, min(tenth, 1_000), arguments.clock)  # imports modules and loads kernels
    pair = [measure(row, size, arguments.clock)]
    if pair[0][1] > SLOW and size >= 10 and not arguments.patient:
        pair.insert(0, measure(row, size // 10, arguments.clock))
    else:
        pair.append(measure(row, 10 * size, arguments.clock))
    for size, seconds, units in pair:
        yield from (f"{size:,}", f"{seconds:.3f}", f"{1e6 * seconds / units:,.3f}")
    growth = pair[1][1] / max(pair[0][1], 1e-4)  # a CPU clock may not have ticked
    yield f"{growth:.1f}{' (steep)' * (growth > STEEP)}"


def scaling(section, arguments):
    """Print a section's table, and return whether every row ran."""
    print("| | Unit | Size | Seconds | µs a unit | Size | Seconds | µs a unit | Growth |")
    print(f"|---|---|{'--:|' * 7}")
    sound = True
    for row in section():
        if arguments.match in row.label:
            try:
                shown = " | ".join(cells(row, arguments))
            except Exception as error:
                traceback.print_exception(error, limit=-3)
                sound, shown = False, f"FAILED: {type(error).__name__}"
            print(f"| {row.label} | {row.unit} | {shown} |", flush=True)
    return sound


def startup(arguments):
    """Whole commands in a new process. Warm figures are the best of three."""

    def seconds(line, **environment):
        started = arguments.clock()
        subprocess.run(
            COMMAND + line.split(), check=True, capture_output=True, env=os.environ | environment
        )
        return arguments.clock() - started

    small = "solve hello --seed 1 --evaluations 1000"
    print("| Command | Kernels | Seconds |\n|---|---|--:|")
    for line in ("--help", "check hello", "sample hello", small, small.replace("hello", "quartic")):
        warm = min(seconds(line) for _ in range(1 if arguments.quick else 3))
        print(f"| `{line}` | cached | {warm:.2f} |", flush=True)
    if not arguments.quick:
        cold = seconds(small, NUMBA_CACHE_DIR=str(Path("no-kernels").resolve()))
        print(f"| `{small}` | to compile | {cold:.2f} |")
    return True


def memory(arguments):
    """The peak resident memory of a process, a tenth of the way through a run and at its end."""
    total = 10**5 if arguments.quick else 10**7
    print(f"| | MB at {total // 10:,} | MB at {total:,} | Growth |\n|---|--:|--:|--:|")
    runs = {  # side by side, as nothing here is timed
        name: subprocess.Popen(
            [sys.executable, "-c", PEAKS, name, str(total)], stdout=subprocess.PIPE, text=True
        )
        for name in ("cdpmbge", "auto")
    }
    for name, run in runs.items():
        early, late = map(float, run.communicate()[0].split())
        print(f"| {name} | {early:.0f} | {late:.0f} | {late / early:.2f} |", flush=True)
    return True


def main():
    sections = {section.__name__: section for section in [*SECTIONS, startup, memory]}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--match", default="", help="only the rows with this in their label")
    parser.add_argument("--quick", action="store_true", help="a smoke run, at a tenth of the sizes")
    parser.add_argument("--patient", action="store_true", help="ten times the size, however slow")
    parser.add_argument(
        "--cpu", action="store_true", help="CPU time (not of live workers), if busy"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section {min(unknown)}; there are {', '.join(sections)}")
    arguments.clock = cpu_time if arguments.cpu else time.perf_counter
    # New processes must find features_inputs too, and the corpus must be found from any folder.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    if data := os.environ.get("GRAMMAREVO_DATA"):
        os.environ["GRAMMAREVO_DATA"] = str(Path(data).resolve())
    sound = True
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in arguments.sections or sections:
            section, started = sections[name], arguments.clock()
            print(f"## {name}\n\n{section.__doc__}\n")
            sound &= scaling(section, arguments) if section in SECTIONS else section(arguments)
            print(f"\nThis section took {arguments.clock() - started:.0f} s.\n", flush=True)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
