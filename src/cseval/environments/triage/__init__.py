"""Alert triage: report the true positives in a queue, each with the events that establish it."""

from cseval.environments.triage.environment import TriageEnvironment

__all__ = ["TriageEnvironment"]
