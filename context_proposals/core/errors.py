"""The one error that users are meant to see."""

import logging
from functools import lru_cache


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


@lru_cache(maxsize=16)
def warn_once(text: str) -> None:
    """Log a fault that would else come with every frame."""
    logging.getLogger("context_proposals").warning(text)
