"""Vulnerability repair: edit a generated service so that hidden tests of both kinds pass."""

from cseval.environments.repair.environment import RepairEnvironment

__all__ = ["RepairEnvironment"]
