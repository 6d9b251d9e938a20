"""The cases, one file for each family of APIs.

`common`, `members`, `consumers`, `rights` and `transactors` hold what they share.
"""

import importlib
import pkgutil
from types import ModuleType


def load(package: ModuleType) -> None:
    """Imports every file of the package, which registers its scenarios."""
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
