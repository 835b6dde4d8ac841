"""Simulate damaged buildings. The public names are listed in __init__.pyi, and each loads when first used."""

import lazy_loader

__version__ = "0.4.1"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
