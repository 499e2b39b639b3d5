"""The answer to `/countersign pending`. A click in it has it drawn again."""

from bot.views.blocks import Block, context
from bot.views.home import banners, own_blocks, waiting_blocks
from countersign.ledger import inbox, pause
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import Actor
from countersign.text.i18n import say
from countersign.tools.protocol import Tools

SHOWN = 3  # a message holds far less than Home does


async def pending_list(ledger: Ledger, tools: Tools, actor: Actor) -> list[Block]:
    waiting = await inbox.waiting_for(ledger.database, ledger.policy, actor, 0, SHOWN)
    more = [context(say("The rest are on my Home tab."))] if waiting.count > SHOWN else []
    own = await inbox.asked_by(ledger.database, inbox.spoken_for(actor, ledger.clients), SHOWN)
    top = banners(actor, ledger.delegates.get(actor.id), await pause.is_paused(ledger.database))
    return [*top, *waiting_blocks(waiting, tools), *more, *own_blocks(own)]
