"""A simulated company and its logs, shared by the triage and hunting environments.

Staff and intruders run the same moves and actions, drawn from the same distributions. They differ
only in their entry, so an event can be attributed only by tracing it back to that entry.
"""
