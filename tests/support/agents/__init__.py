"""Scripted agents, one module for each environment, with solve_episode and BASELINES."""
