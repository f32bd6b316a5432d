"""A script that parses HTML from stdin under resource limits. It exits with 0 if they sufficed.

Arguments: the CPU limit in seconds and the memory limit in bytes.
"""

import sys
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

if __name__ == "__main__":
    content = sys.stdin.buffer.read()
    # Where the platform lacks a limit, the caller's timeout still applies.
    with suppress(ImportError, ValueError):
        import resource

        cpu_seconds, memory_bytes = map(int, sys.argv[1:])
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    LexborHTMLParser(content)
