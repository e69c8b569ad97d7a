"""Finding each old row or paragraph among the new ones, in time that grows with their number.

They may have been changed and sorted, which a diff of lines would call removed and added.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import groupby

OLD, NEW = 0, 1
Key = Callable[[int, int], Hashable]
"""Takes `OLD` or `NEW`, and an index."""
Tokens = Callable[[int, int], Sequence[Hashable]]
_COMMON = 20
_CANDIDATES = 5


def match(
    sizes: tuple[int, int],
    keys: Sequence[Key],
    tokens: Tokens,
    *,
    least_share: float = 0.5,
    first_token_names: bool = False,
    may_replace: Callable[[int, int], bool] = lambda old, new: True,
) -> dict[int, int]:
    """Old indexes to new ones: by each key in turn, then by shared tokens, and last by place."""
    matcher = _Matcher(sizes)
    for key in keys:
        matcher.by_key(key)
    matcher.by_tokens(tokens, least_share, first_token_names)
    matcher.by_place(may_replace)
    return dict(sorted(matcher.pairs.items()))


class _Matcher:
    def __init__(self, sizes: tuple[int, int]) -> None:
        self._sizes = sizes
        self.pairs: dict[int, int] = {}
        self._old, self._new = (dict.fromkeys(range(size)) for size in sizes)

    def _link(self, old: int, new: int) -> None:
        self.pairs[old] = new
        del self._old[old], self._new[new]

    def _beside(self, old: int, step: int) -> int:
        """Where it would be if it had stayed with its neighbour; -1 if that is not known."""
        if not 0 <= old - step < self._sizes[OLD]:
            return 0 if step > 0 else self._sizes[NEW] - 1
        return self.pairs[old - step] + step if old - step in self.pairs else -1

    def by_key(self, key: Key) -> None:
        """Heckel's method: unique items are anchors, and their equal neighbours follow."""
        if not (self._old and self._new):
            return
        old, new = {i: key(OLD, i) for i in self._old}, {j: key(NEW, j) for j in self._new}

        def link_equal(i: int, j: int) -> None:
            if j in self._new and old[i] == new[j]:
                self._link(i, j)

        for i in list(self._old) if self._sizes[OLD] == self._sizes[NEW] else ():
            link_equal(i, i)
        places = defaultdict(list)
        for j in reversed(self._new):
            places[new[j]].append(j)
        times = Counter(old[i] for i in self._old)
        for i in list(self._old):
            if old[i] and times[old[i]] == len(found := places.get(old[i], [])) == 1:
                self._link(i, found[0])
        for step in (1, -1):
            for i in list(self._old)[::step]:
                link_equal(i, self._beside(i, step))
        for i in list(self._old):
            while old[i] and i in self._old and places.get(old[i]):
                link_equal(i, places[old[i]].pop())

    def by_tokens(self, tokens: Tokens, least_share: float, first_token_names: bool) -> None:
        if not (self._old and self._new):
            return
        of_new = cache(lambda j: tokens(NEW, j))
        holders = defaultdict(list)
        for j in self._new:
            for token in of_new(j):
                holders[token].append(j)
        scored = []
        for i in self._old:
            if not (own := tokens(OLD, i)):
                continue
            rare = (found for token in own if len(found := holders.get(token, ())) <= _COMMON)
            votes = Counter(j for found in rare for j in found).most_common(_CANDIDATES)
            for j in {i, self._beside(i, 1), *(j for j, _ in votes)}:
                if j in self._new and (other := of_new(j)):
                    share = 2 * len({*own} & {*other}) / (len({*own}) + len({*other}))
                    if share > least_share or (first_token_names and own[0] == other[0]):
                        scored.append((-share, abs(i - j), i, j))
        for *_, i, j in sorted(scored):
            if i in self._old and j in self._new:
                self._link(i, j)

    def by_place(self, may_replace: Callable[[int, int], bool]) -> None:
        """A stretch that has as many items as before, between the same neighbours."""
        for _, numbered in groupby(enumerate(list(self._old)), key=lambda pair: pair[1] - pair[0]):
            stretch = [i for _, i in numbered]
            start = self._beside(stretch[0], 1)
            other = range(start, start + len(stretch))
            if all(j in self._new for j in other) and other.stop not in self._new:
                for i, j in zip(stretch, other, strict=True):
                    if may_replace(i, j):
                        self._link(i, j)
