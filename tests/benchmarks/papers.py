"""Reproduce the papers: run the commands of docs/papers.md, and say how long each took.

python tests/benchmarks/papers.py kim          Tables 1 and 2, and Figure 5
python tests/benchmarks/papers.py bosman       Figures 2 to 4
python tests/benchmarks/papers.py royal-tree   one part; --help lists them
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OPTIONS = "--option codons=20 --option wraps=20"
FOUR = f"--algorithm cdpmbge --algorithm umbge --algorithm mcge --algorithm ge {OPTIONS}"
EDAS, GPS = (
    " ".join(
        f"--algorithm {label}-{size}={name}:population={size},evaluations={200 * size}"
        for size in (100, 500, 1000)
    )
    for label, name in (("eda", "transform-eda"), ("gp", "gp"))
)
SIX = f"{EDAS} {GPS}"
EDA = "--algorithm transform-eda --seed 1"
ALWAYS, MOSTLY = "--option recombination=1.0", "--option recombination=0.9"
LENIENT = "--set lenient=true"
GENERATION_35 = f"--population 10000 {MOSTLY} --evaluations 180001"

KIM = {
    "royal-tree": f"compare royal_tree {FOUR} --runs 100 --plot kim-royal-tree.png",
    "literal-parent": f"compare royal_tree --algorithm cdpmbge:parent=literal {OPTIONS} --runs 100",
    "no-wrap-limit": "compare royal_tree --algorithm cdpmbge --algorithm umbge --runs 100",
    "quartic": f"compare quartic {FOUR} --runs 100",
    "quartic-loose": f"compare quartic {FOUR} --target 0.22 --runs 100",
    "parity": f"compare parity5 {FOUR} --runs 20",
    "parity-xor": f"compare parity5 --set xor=true {FOUR} --runs 100",
    "intention": f"compare intention {FOUR} --runs 10",
    "traces": f"trace royal_tree --algorithm umbge --algorithm cdpmbge {OPTIONS} --rule tree "
    "--seed 1 --plot kim-figure-5.png",
}
BOSMAN = {
    "royal-tree-e": f"compare royal_tree_e {SIX} {ALWAYS} --runs 25 --plot bosman-figure-2.png",
    "royal-tree-e-copying": f"compare royal_tree_e {SIX} {MOSTLY} --runs 25",
    "binary": f"compare binary_functions {SIX} {ALWAYS} --runs 25 --plot bosman-figure-3.png",
    "binary-copying": f"compare binary_functions {SIX} {MOSTLY} --runs 25",
    "lenient": f"compare binary_functions {LENIENT} {SIX} {ALWAYS} --runs 25 "
    "--plot bosman-figure-3-lenient.png",
    "lenient-copying": f"compare binary_functions {LENIENT} {SIX} {MOSTLY} --runs 25",
    "depths": f"trace royal_tree_e {EDA} --population 100 --at 50 --tables bosman-figure-4.png",
    "expansions": f"trace binary_functions {EDA} {GENERATION_35} --at 1 "
    "--tables bosman-figure-4-right.png",
    "lenient-expansions": f"trace binary_functions {LENIENT} {EDA} {GENERATION_35} --at 1 "
    "--tables bosman-figure-4-lenient.png",
}
PARTS = KIM | BOSMAN
PAPERS = {"kim": KIM, "bosman": BOSMAN}


def arguments_of(part, options):
    arguments = shlex.split(PARTS[part])
    if arguments[0] == "compare":
        runs = 2 if options.quick else options.runs
        arguments += ["--out", part, "--workers", options.workers] + ["--runs", runs] * bool(runs)
        if (options.out / part).exists():
            arguments.append("--resume")
    if part == "intention" and options.data:
        arguments += ["--set", f"data={options.data.resolve()}"]
    if options.quick:
        arguments = [str(each).partition(",evaluations=")[0] for each in arguments]
        arguments += ["--evaluations", 1_500, "--population", 100]
    return [str(each) for each in arguments]


def main():
    shared = os.environ.get("GRAMMAREVO_DATA")
    table = Path(shared, "data/eeg/hand_vs_rest.csv") if shared else None
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*PAPERS, *PARTS]))
    parser.add_argument("--quick", action="store_true", help="tiny runs, to see that it works")
    parser.add_argument("--runs", type=int, help="in place of each comparison's own number")
    parser.add_argument("--workers", type=int, default=-1, help="default: one for each core")
    parser.add_argument("--data", type=Path, default=table, help="a table for intention")
    parser.add_argument("--out", type=Path, help="where runs and pictures go; it can be resumed")
    options = parser.parse_args()
    parts = [part for name in options.parts or PAPERS for part in PAPERS.get(name, [name])]
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    options.out = options.out or Path(tempfile.mkdtemp(prefix="papers-"))
    options.out.mkdir(parents=True, exist_ok=True)
    for part in parts:
        arguments = arguments_of(part, options)
        print(f"\n$ grammarevo {shlex.join(arguments)}", flush=True)
        started = time.perf_counter()
        command = [sys.executable, "-m", "grammarevo", *arguments]
        if status := subprocess.run(command, cwd=options.out).returncode:
            sys.exit(status)
        print(f"{part}: {time.perf_counter() - started:.1f} s", flush=True)
    print(f"\nThe runs and pictures are in {options.out}")


if __name__ == "__main__":
    main()
