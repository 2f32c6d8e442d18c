"""A cache that is limited by bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Shelf(Generic[Value]):
    """The least recently used values make room. The latest always stays."""

    def __init__(self, megabytes: int) -> None:
        self._items: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._room = megabytes * 2**20
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value], size_of: Callable[[Value], int]) -> Value:
        with self._lock:
            if key in self._items:
                self._items.move_to_end(key)
                return self._items[key][0]
        size = size_of(value := make())
        with self._lock:
            self._room -= size * (key not in self._items)
            self._items[key] = value, size
            while self._room < 0 and len(self._items) > 1:
                self._room += self._items.popitem(last=False)[1][1]
        return value

    def clear(self) -> None:
        with self._lock:
            self._room += sum(size for _, size in self._items.values())
            self._items.clear()
