"""Setting an algorithm up for a run."""

import numpy as np

from grammarevo.algorithms.base import Algorithm, Setup
from grammarevo.errors import InputError
from grammarevo.evaluation.compiled import CompiledFitness
from grammarevo.problems.problem import Problem
from grammarevo.programs.model import Model
from grammarevo.search.seeding import initial_programs
from grammarevo.search.settings import Settings


def make_algorithm(
    problem: Problem, settings: Settings, base: Model, rng: np.random.Generator, evaluates: bool
) -> Algorithm:
    """The algorithm that the settings name, told all that it may know of the problem.

    `evaluates` says that the run's own evaluator gives the scores. Only that tunes or looks ahead.
    """
    kind, cases = settings.algorithm_class, problem.caller().cases
    compiled = isinstance(problem.fitness, CompiledFitness)
    runs_compiled = compiled and evaluates
    if problem.objectives and kind.from_paper:
        raise InputError(
            f"{settings.algorithm_name} takes one fitness. Several objectives need auto."
        )
    setup = Setup(
        base,
        rng,
        settings.population,
        initial_programs(base, settings.initial),
        settings.initialisation,
        settings.options,
        by_tree=problem.takes == "tree",
        inputs=problem.inputs,
        noisy=problem.noisy,
        aggregated=problem.aggregate is not None,
        objectives=len(problem.directions),
        can_downsample=problem.can_downsample and not compiled,
        case_count=None if cases is None else len(cases),
        tunes_constants=runs_compiled and not kind.from_paper and bool(base.layout.constants),
        job_size=0 if problem.noisy else getattr(problem.fitness, "batch_size", 0) * runs_compiled,
    )
    return kind(setup)
