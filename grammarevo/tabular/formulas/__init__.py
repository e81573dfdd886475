"""The search for formulas, from its grammar to its finished front."""
