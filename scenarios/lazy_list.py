"""A list whose items are made when they are first read, as a run uses a small share of a log or a map."""

from collections.abc import Callable, Sequence
from typing import Any


class LazyList(Sequence[Any]):
    """Its items are `make(key)`."""

    def __init__(self, make: Callable[[int], Any], keys: range) -> None:
        self._make, self._keys = make, keys
        self._made: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        if index not in self._made:
            self._made[index] = self._make(self._keys[index])
        return self._made[index]
