"""Threat hunting and incident scoping: report what intruders compromised, and when."""

from cseval.environments.hunting.environment import HuntingEnvironment

__all__ = ["HuntingEnvironment"]
