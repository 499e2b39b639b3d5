"""Keeps the daily checkpoint out of the stories that count what the admins hear."""

from countersign.records.seal.sealer import Sealer


def send_checkpoints_only_on_request(world, monkeypatch):
    """A story asks for them by putting `audit_signing_key`, which may be None, in `world.settings`."""
    issue = Sealer._issue_checkpoint_if_due

    async def issue_if_asked(sealer):
        if "audit_signing_key" in world.settings:
            await issue(sealer)

    monkeypatch.setattr(Sealer, "_issue_checkpoint_if_due", issue_if_asked)
