"""Action-recognition datasets, from download to training batch."""

import lazy_loader

# `__init__.pyi` lists the public names. Each loads on first use, with only the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
