"""How a replica shares out its connections, and how many replicas a Postgres has room for."""

from dataclasses import dataclass

SINGLES = 3  # one holds the locks, one listens, and one is for the logins to tool servers
FOR_A_COMMAND = 3  # a pool of two, and one that streams


@dataclass(frozen=True)
class ConnectionBudget:
    connections: int

    @property
    def for_acks(self) -> int:
        return (self.connections - SINGLES) // 3

    @property
    def for_work(self) -> int:
        return self.connections - SINGLES - self.for_acks

    def replicas_in(self, room: int) -> int:
        """With a command beside them."""
        return max(0, (room - FOR_A_COMMAND) // self.connections)

    @classmethod
    def largest(cls, replicas: int, room: int) -> "ConnectionBudget":
        return cls((room - FOR_A_COMMAND) // replicas)
