"""An approver's reason or answer reaches the requester from the bot itself. A model would mask and reword it."""

from agent.context import TurnContext
from countersign.ledger import outbox
from countersign.ledger.action import Action
from countersign.text.i18n import LANGUAGES, in_language, joined, message


async def pass_on_words(context: TurnContext, action: Action) -> None:
    """Once for each call, and ahead of the model's reply."""
    assert action.outcome
    words = str(action.outcome.text)
    policy = context.ledger.policy
    is_a_gates_message = action.state == "denied" and any(
        in_language(gate.message, language) == words for gate in policy.gates if gate.message for language in LANGUAGES
    )
    if action.approvers_words or is_a_gates_message:
        await context.vault.masked(words, is_own=True)  # it was written for them, so a reply may show its values
    if not action.approvers_words:
        return
    name, ref = (await context.ledger.directory.person(action.outcome.by)).name, action.ref
    if action.state == "rejected":
        lead = message("{name} rejected {ref}, and wrote:", name=name, ref=ref)
    elif action.state == "answered":
        lead = message("{name} answered {ref} in the tool's place:", name=name, ref=ref)
    else:
        lead = message("{name} cancelled {ref}, and wrote:", name=name, ref=ref)
    await outbox.tell(
        context.ledger.database,
        context.turn.conversation,
        f"{outbox.APPROVERS_WORDS}{action.id}",
        joined([lead, words], "\n"),
    )
