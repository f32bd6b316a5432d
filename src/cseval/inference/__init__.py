"""The model client: concurrency limits, retries and usage."""
