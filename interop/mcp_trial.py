"""The agent as an MCP client of the gateway. It asks for a refund, which the sample company records."""

from interop.trial import ASKED, EDITED, Trial


class McpTrial(Trial):
    title, result_pattern = "MCP", r"refund_id"

    def call(self):
        return "issue_refund", {"order_id": "C002", "amount": ASKED, "reason": self.mark}

    async def set_up(self):
        self.stage.company.reset()
        await self.host.add_gateway()

    def edited_fields(self):
        return {"Amount": str(EDITED)}

    def amounts(self):
        return self.stage.company.refunds

    async def approve_late(self):
        await self.until(lambda: self.model.shown)
        await self.approve()

    cases = {  # noqa: RUF012
        "Approved": Trial.approve,
        "Approved after the hold": approve_late,
        "Edited": Trial.edit,
        "Rejected": Trial.reject,
        "Never answered": Trial.card,
        "Countersign dies meanwhile": Trial.kill_countersign,
        "Countersign is down": None,
    }
