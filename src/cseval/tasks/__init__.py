"""Tasks: a data set, a solver, scorers and metrics under one name."""
