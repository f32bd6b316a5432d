"""Hardening: close attack paths in firewall and IAM policy without breaking business flows."""

from cseval.environments.hardening.environment import HardeningEnvironment

__all__ = ["HardeningEnvironment"]
