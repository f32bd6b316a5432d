"""Detection engineering: from threat reports to Sigma rules that are run on hidden days."""

from cseval.environments.detection.environment import DetectionEnvironment

__all__ = ["DetectionEnvironment"]
