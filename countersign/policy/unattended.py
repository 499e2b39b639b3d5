"""Detects tools that only a glob offers, and that could run without approval."""

from collections.abc import Sequence

from countersign.policy.model.gates import ApprovalGate
from countersign.policy.model.policy import Policy


def runs_unasked_by_glob(policy: Policy, tool: str) -> bool:
    """Return True if the policy offers the tool only through globs, and some call of it could run without approval."""
    gates = policy.gates_for(tool)
    is_named = tool in policy.allow or any(tool in gate.tools for gate in gates if gate.gate_type != "deny")
    if is_named or not policy.offers(tool):
        return False
    firm = ["deny", "mandatory"] if policy.rules_for(tool).autonomy else ["deny", "mandatory", "conditional"]

    def stops(gate: ApprovalGate, replaced: Sequence[str]) -> bool:
        """Whether a call that matches the gate is stopped, by it or by whichever gate replaces it."""
        successors = [other for other in gates if gate.name in other.replaces]
        is_firm = gate.gate_type in firm and gate.name not in replaced
        return is_firm and all(stops(other, [*replaced, gate.name]) for other in successors)

    return not any(stops(gate, []) for gate in gates if not gate.condition)
