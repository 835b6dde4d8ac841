"""Members by name, by group and by pattern."""

import fnmatch
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown, within


class Names:
    """Every path that leads a member's name is a group: "storey-1/braces/a" is in "storey-1/braces" and "storey-1"."""

    def __init__(self, members: Sequence[str], groups: Mapping[str, Sequence[str]], what: str = "member") -> None:
        self._what = what
        self.members = tuple(members)
        self.groups: dict[str, list[int]] = {}
        self._numbers = {name: number for number, name in enumerate(members)}
        for number, name in enumerate(members):
            parts = name.split("/")
            for end in range(1, len(parts)):
                self.groups.setdefault("/".join(parts[:end]), []).append(number)
        for name, content in groups.items():
            with within(f"group {name!r}"):
                included = list(content)
                if name in self.groups:  # a path that is also given as a group keeps its own members
                    included.append(name)
                self.groups[name] = self.select(included).tolist()
        if shared := self.groups.keys() & self._numbers.keys():
            raise InputError(f"{min(shared)!r} names both a member and a group; rename one")

    def select(self, names: Iterable[str]) -> Array:
        """The numbers of the members that the names cover, each once."""
        numbers: list[int] = []
        for name in names:
            exact = name in self._numbers or name in self.groups
            matches = [name] if exact else fnmatch.filter([*self.groups, *self.members], name)
            if not matches:
                raise unknown(f"{self._what} or group", name, [*self.groups, *self.members])
            for match in matches:
                numbers += self.groups[match] if match in self.groups else [self._numbers[match]]
        return np.unique(np.array(numbers, dtype=int))

    def smallest_groups(self) -> dict[str, tuple[str, ...]]:
        """Members gathered by the path just above them. One without a path stands alone."""
        gathered: dict[str, list[str]] = {}
        for name in self.members:
            gathered.setdefault(name.rpartition("/")[0] or name, []).append(name)
        return {name: tuple(content) for name, content in gathered.items()}
