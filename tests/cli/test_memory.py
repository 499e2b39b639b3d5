from cli.server import memory


async def test_trims_follow_growth_and_die_away_after_it(monkeypatch):
    trims, collections, size = [], [], 200_000_000
    monkeypatch.setattr(memory, "_size", lambda: size)
    monkeypatch.setattr(memory, "_trim", lambda _: trims.append(look))
    monkeypatch.setattr(memory.gc, "collect", lambda: collections.append(look))
    watched = memory.Memory()
    for look in range(1, 121):
        size += {50: 500_000, 100: 100_000_000, 120: 2_000_000}.get(look, 0)
        await watched.give_back()
    assert trims == [1, 2, 4, 8, 16, 32, 64, 100, 101, 102, 104, 108, 116, 120]
    assert collections == [100]
