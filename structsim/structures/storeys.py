"""Values that are given once for a building, or once for each storey."""

from collections.abc import Sequence
from typing import TypeVar

from structsim.settings import SettingError

T = TypeVar("T")


def by_storey(key: str, values: Sequence[T], storeys: int) -> Sequence[T]:
    """A value for each storey. `key` names the setting in an error."""
    if len(values) not in (1, storeys):
        raise SettingError(f"has {len(values)} values; give one, or one for each of the {storeys} storeys", key)
    return list(values) * (storeys // len(values))
