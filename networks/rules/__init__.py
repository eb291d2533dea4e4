"""Learned rules: a model of a tile game, its learner and its search."""
