"""Ask Countersign for a person's approval. These three names are the API; the modules behind them are internal."""

from countersign_client.api import Countersign
from countersign_client.outcomes import Approval, Refused

__all__ = ["Approval", "Countersign", "Refused"]
