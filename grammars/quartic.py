"""Find x^4 + x^3 + x^2 + x from 20 points in [-1, 1], by root mean squared error."""

import numpy as np

from grammarevo import FormulaFitness

x = np.linspace(-1, 1, 20)

grammar = "quartic.bnf"
fitness = FormulaFitness(x, x**4 + x**3 + x**2 + x)
target = 1e-9
language = "python"
