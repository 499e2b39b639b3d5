"""Checks the `clients` of agent.yaml against the policy. The paths are those of agent.yaml."""

from collections.abc import Mapping

from countersign.policy.lint.references import Mistakes
from countersign.policy.model.policy import Policy
from countersign.policy.verdict import may_talk
from countersign.settings.clients import Client
from countersign.settings.errors import did_you_mean

Clients = Mapping[str, Client]


def unknown_roles(policy: Policy, clients: Clients) -> Mistakes:
    for name, client in clients.items():
        for key, roles in (("owner", [client.owner] if client.owner else []), ("roles", client.roles)):
            for role in roles:
                if role not in policy.roles:
                    fix = did_you_mean(role, policy.roles) or " Add it under `roles` in policy.yaml."
                    fault = f"The policy has no role `{role}`, which the client `{name}` has under `{key}`."
                    yield ("clients", name, key), fault + fix


def shut_out(policy: Policy, clients: Clients) -> Mistakes:
    for name, client in clients.items():
        if not client.names_requester and not may_talk(policy, client.roles):
            needs = f"the policy's `users` asks for one of [{', '.join(policy.users)}]. Add one to its `roles`."
            yield ("clients", name), f"Every call of `{name}` is refused: {needs}"
