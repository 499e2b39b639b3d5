"""Checks the `clients` of agent.yaml against the policy. The paths are those of agent.yaml."""

from collections.abc import Mapping

from countersign.policy.lint.references import Mistakes
from countersign.policy.model.policy import Policy
from countersign.policy.verdict import may_talk
from countersign.settings.clients import Client
from countersign.settings.errors import suggestion
from countersign.text.i18n import joined, message

Clients = Mapping[str, Client]


def unknown_roles(policy: Policy, clients: Clients) -> Mistakes:
    for name, client in clients.items():
        for key, roles in (("owner", [client.owner] if client.owner else []), ("roles", client.roles)):
            for role in roles:
                if role not in policy.roles:
                    fix = suggestion(role, policy.roles) or message("Add it under `roles` in policy.yaml.")
                    fault = message(
                        "The policy has no role `{role}`, which the client `{name}` has under `{key}`.",
                        role=role,
                        name=name,
                        key=key,
                    )
                    yield ("clients", name, key), joined([fault, fix])


def shut_out(policy: Policy, clients: Clients) -> Mistakes:
    for name, client in clients.items():
        if not client.names_requester and not may_talk(policy, client.roles):
            needs = message("the policy's `users` asks for one of [{users}]", users=", ".join(policy.users))
            yield (
                ("clients", name),
                message("Every call of `{name}` is refused: {needs}. Add one to its `roles`.", name=name, needs=needs),
            )
