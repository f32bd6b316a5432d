"""Measure what language models know about cybersecurity, in Chinese and English."""

import lazy_loader

__version__ = "0.6.0"

# Each name in __init__.pyi loads on first use, so that a program waits only for what it calls.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
