"""Errors whose message is written for the user, who sees it without a traceback."""


class CsevalError(Exception):
    """Something went wrong that the user can understand and act on."""


class InputError(CsevalError):
    """A file, name or setting can't be used as given."""


class ModelError(CsevalError):
    """A model can't be asked, and asking again would not help."""
