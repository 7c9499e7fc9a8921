"""fxnn quantizes trained neural networks and takes them to FPGAs. The names in `__all__` are the public interface."""

import lazy_loader

from fxnn._support.version import VERSION

__version__ = VERSION

# Each name in __init__.pyi is imported on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
