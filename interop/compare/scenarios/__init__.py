"""The cases, one file for each family of APIs.

`common`, `members`, `consumers` and `transactors` hold what they share.
"""

import importlib
import pkgutil


def load() -> None:
    """Imports every file here, which registers its scenarios."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
