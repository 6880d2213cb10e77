"""Find the use lists that parsing would not rebuild. Some passes depend on their order."""

from collections.abc import Iterable, Mapping

from xdsl.ir import Use

from repro.ir.snapshot import Snapshot


def unusual_use_orders(
    snapshot: Snapshot, order: list[int], used: list[str], first_uses: Mapping[str, Use | None]
) -> dict[str, list[int]]:
    """`used` names what each of the snapshot's uses is a use of; `order` is that of parsing.

    Gives, by name, the list as positions among that name's uses, with -1 for a stray use.
    """
    uses, next_uses = snapshot.uses, snapshot.next_uses
    # The parser puts each new use at the front of the list.
    front: dict[str, Use] = {}
    unusual = set()
    for at in order:
        name = used[at]
        if next_uses[at] is not front.get(name):
            unusual.add(name)
        front[name] = uses[at]
    unusual.update([name for name, use in first_uses.items() if use is not front.get(name)])
    if not unusual:
        return {}
    positions: dict[str, dict[int, int]] = {name: {} for name in first_uses if name in unusual}
    for at in order:
        if (places := positions.get(used[at])) is not None:
            places[id(uses[at])] = len(places)
    following = dict(zip(map(id, uses), next_uses, strict=True))
    return {
        name: [places.get(use, -1) for use in _list_from(first_uses[name], following)]
        for name, places in positions.items()
    }


def _list_from(use: Use | None, following: Mapping[int, Use | None]) -> Iterable[int]:
    seen: dict[int, None] = {}
    # A pass may have tied the list into a loop.
    while use is not None and id(use) not in seen:
        seen[id(use)] = None
        use = following.get(id(use))
    return seen
