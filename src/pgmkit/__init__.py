"""Exact reasoning and closed-form posteriors beside pgmpy, PyMC and ArviZ.

The public names are listed in ``__init__.pyi`` and load on first use, so importing pgmkit
imports none of its heavy dependencies.
"""

import sys

import lazy_loader

from pgmkit.migrations import MovedModules

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.append(MovedModules())
