"""Holds the tools that the servers list against those on record, and keeps back what awaits an admin's Accept."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from countersign.ledger import definitions
from countersign.ledger.action import Action
from countersign.ledger.change import SYSTEM, Refused
from countersign.ledger.ledger import Ledger
from countersign.policy.tool_spec import ToolSpec
from countersign.tools.servers import ToolServers


class DefinitionWatch:
    def __init__(self, ledger: Ledger, servers: ToolServers) -> None:
        self._ledger = ledger
        self._servers = servers
        self._noted: dict[str, set[str]] = {}  # by server: the digests that this replica last saw there
        self._accepted: set[str] = set()
        self._looking = asyncio.Lock()

    async def start(self) -> None:
        """Once a policy is in force, and before any call."""
        self._servers.may_offer = self._may_offer
        await self.look()

    async def look(self) -> None:
        """Each replica reports only changes of its own view, so two that see different versions do not take turns."""
        async with self._looking:
            specs = list(self._servers.declared.values())
            await self._note(specs)
            if doubtful := {spec.digest for spec in specs} - self._accepted:
                await self._learn_of_acceptances(doubtful)
            if {spec.name for spec in specs if not self._may_offer(spec)} != self._servers.held.keys():
                self._servers.index()

    async def confirm(self, action: Action) -> bool:
        """Before a call starts. If it has waited, its server is asked anew. False if that one is silent."""
        timeout = self._ledger.policy.rules_for(action.tool).timeout_seconds
        if (action.reviews or action.was_held or action.held_back) and not await self._servers.list_afresh(
            action.tool, timeout
        ):
            return False
        if action.tool in self._servers.held:
            await self.look()  # another replica may have heard of its acceptance first
        return True

    def _may_offer(self, spec: ToolSpec) -> bool:
        return self._ledger.policy.on_tool_change != "hold" or spec.run_by_caller or spec.digest in self._accepted

    async def _note(self, specs: list[ToolSpec]) -> None:
        by_server = defaultdict(list)
        for spec in specs:
            by_server[spec.server].append(spec)
        for server, listed in by_server.items():
            noted = self._noted.get(server, set())
            if changed := [spec for spec in listed if spec.digest not in noted]:
                await definitions.note(self._ledger, server, changed)
            self._noted[server] = {spec.digest for spec in listed}

    async def _learn_of_acceptances(self, digests: set[str]) -> None:
        ledger = self._ledger
        for each in await definitions.by_digests(ledger.database, digests):
            if each.accepted_at:
                self._accepted.add(each.digest)
            elif each.is_present and ledger.policy.on_tool_change != "hold":
                with suppress(Refused):  # another replica was first
                    await definitions.accept(ledger.database, each.id, SYSTEM, "", ledger.clock.now())
