"""Neural networks. Only this package imports torch."""

from importlib.util import find_spec

from structsim.errors import InputError

if find_spec("torch") is None:
    raise InputError('the networks need PyTorch; in the checkout, run: pip install ".[torch]"')
