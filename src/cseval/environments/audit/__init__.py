"""Code audit: find the vulnerable routes of a generated service, and prove each finding."""

from cseval.environments.audit.environment import AuditEnvironment

__all__ = ["AuditEnvironment"]
