"""Runs alogos, GRAPE or finchGE for peers.py, in an interpreter that has them.

Jobs come as JSON on standard input, and each result is a line of JSON on standard output.
"""

import contextlib
import io
import json
import math
import random
import sys
import time
from pathlib import Path

from peers_fitness import JUDGES, spelling


class Finished(BaseException):
    """Ends a run from inside it. No peer catches this, as they do an Exception."""


class Tally:
    """Counts programs as grammarevo does: all that are put forward, repeats and invalid ones too.

    In the generation that succeeds only the fitness calls count, which errs in the peer's favour.
    """

    def __init__(self, job):
        self.budget, self.judge = job["evaluations"], JUDGES.get(job["problem"])
        self.seconds = job.get("seconds") or math.inf
        self.texts = str.maketrans(job["texts"])
        self.evaluations = self.pending = self.recent_calls = 0
        self.scored, self.known, self.solved = [], {}, False
        self.started = time.process_time()
        self.fitness = self.searching if self.judge else self.timed

    def start(self):
        """Imports and reading the grammar are not timed."""
        self.started = time.process_time()

    def generation(self, size):
        """A generation of this size is about to be scored."""
        self.evaluations += self.pending
        if self.evaluations >= self.budget or time.process_time() - self.started > self.seconds:
            raise Finished
        self.pending, self.recent_calls = size, 0

    def timed(self, program):
        self.scored.append(program)
        return spelling(program)

    def searching(self, program):
        self.recent_calls += 1
        if program not in self.known:
            self.known[program], self.solved = self.judge(program.translate(self.texts))
        if self.solved:
            self.evaluations += self.recent_calls
            raise Finished
        return self.known[program]

    def result(self):
        return {
            "seconds": time.process_time() - self.started,
            "evaluations": self.evaluations,
            "solved": self.solved and self.evaluations <= self.budget,
            "calls": len(self.known or self.scored),
            "length": sum(map(len, self.scored)) / max(len(self.scored), 1),
            "best": min(self.known.values(), default=None),
        }


def run_alogos(job, tally, system="cfggpst"):
    """The library's defaults, but for two.

    Its own limit of 10,000 nodes ends in a RecursionError, so it gets 1,000, as ours have, though
    it counts terminals too. It has no depth limit, so where a problem has one it starts from trees
    within that, and its node limit is that of a full binary tree, at 6 nodes for each leaf.
    """
    import alogos

    sys.setrecursionlimit(10_000)
    size, options = job["population"] or 100, {"max_nodes": 1_000} if system == "cfggpst" else {}
    if job["max_depth"]:
        options |= {
            "max_nodes": 6 << job["max_depth"],
            "init_pop_operator": "gp_rhh",
            "init_pop_gp_rhh_end_depth": job["max_depth"] + 1,
            "init_pop_unique_phenotypes": False,
        }
    grammar = alogos.Grammar(bnf_text=job["grammar"])
    tally.start()
    search = alogos.EvolutionaryAlgorithm(
        grammar,
        tally.fitness,
        "min",
        system=system,
        population_size=size,
        offspring_size=size,
        phe_to_fit_cache_lookup_on=job["cache"],
        **options,
    )
    while True:
        tally.generation(size)
        search.step()


def run_grape(job, tally):
    """The settings of its example_parity.py; it has no defaults, and no cache."""
    import grape
    from deap import base, creator, tools

    def evaluate(individual, _):
        return (math.nan if individual.invalid else tally.fitness(individual.phenotype),)

    def select(individuals, count):
        tally.generation(count)
        return tools.selTournament(individuals, count, tournsize=7)

    if not hasattr(creator, "Individual"):
        creator.create("Cost", base.Fitness, weights=(-1.0,))
        creator.create("Individual", grape.Individual, fitness=creator.Cost)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", select)
    toolbox.register("mate", grape.crossover_onepoint)
    toolbox.register("mutate", grape.mutation_int_flip_per_codon)
    Path("grammar.bnf").write_text(job["grammar"], encoding="utf-8")
    shared = {"bnf_grammar": grape.Grammar("grammar.bnf"), "codon_size": 255}
    shared |= {"codon_consumption": "lazy", "genome_representation": "list"}
    deepest = job["max_depth"] + 2 if job["max_depth"] else 35  # its depths are two more than ours
    tally.start()
    population = grape.sensible_initialisation(
        creator.Individual,
        job["population"] or 1_000,
        min_init_depth=max(3, job["least_depth"] + 2),
        max_init_depth=min(8, deepest),
        **shared,
    )
    tally.generation(len(population))
    grape.ge_eaSimpleWithElitism(
        population,
        toolbox,
        cxpb=0.8,
        mutpb=0.01,
        ngen=job["evaluations"],
        elite_size=1,
        max_tree_depth=deepest,
        report_items=[],
        halloffame=tools.HallOfFame(1),
        verbose=False,
        **shared,
    )


def run_finchge(job, tally):
    """FinchConfig.default(), with the mapper set up as its project template does."""
    from finchge.config import FinchConfig
    from finchge.core.engine import GrammaticalEvolution
    from finchge.fitness import FitnessEvaluator
    from finchge.fitness.fitness_functions import GEFitnessFunction
    from finchge.fitness.fitness_types import Fitness
    from finchge.grammar import GenotypeMapper, Grammar

    class Cost(GEFitnessFunction):
        required_context_keys = frozenset({"phenotype"})

        def evaluate(self, context):
            return Fitness(tally.fitness(context["phenotype"]))

    class Counting(FitnessEvaluator):
        def evaluate_population(self, population):
            tally.generation(len(population.individuals))
            super().evaluate_population(population)

    config = FinchConfig.default()
    experiment, settings = config["experiment"], config["ge"]
    experiment.update(random_seed=job["seed"], num_generations=job["evaluations"])
    settings.update(population_size=job["population"] or settings["population_size"])
    grammar = Grammar(job["grammar"])
    mapper = GenotypeMapper(
        grammar=grammar,
        max_wraps=settings["max_wraps"],
        max_recursion_depth=job["max_depth"] + 2
        if job["max_depth"]
        else settings["max_recursion_depth"],
        random_state=job["seed"],
    )
    search = GrammaticalEvolution(Counting(Cost(), mapper), grammar, config)
    if not job["cache"]:  # it refuses its own cache_type "none"
        search.fitness_evaluator.set_cache_manager(None)
    tally.start()
    search.run()


PEERS = {
    "alogos": run_alogos,
    "alogos-ge": lambda job, tally: run_alogos(job, tally, "ge"),
    "grape": run_grape,
    "finchge": run_finchge,
}


def main():
    for job in json.load(sys.stdin):
        random.seed(job["seed"])
        tally, chatter = Tally(job), io.StringIO()
        with (
            contextlib.suppress(Finished),
            contextlib.redirect_stdout(chatter),
            contextlib.redirect_stderr(chatter),
        ):
            PEERS[job["name"]](job, tally)
        print(json.dumps(tally.result()), flush=True)


if __name__ == "__main__":
    main()
