"""A token, with all that it takes to renew it."""

from mcp.shared.auth import OAuthClientInformationFull, OAuthMetadata, OAuthToken, ProtectedResourceMetadata
from pydantic import BaseModel

RENEW_AHEAD_SECONDS = 60


class Login(BaseModel, frozen=True, hide_input_in_errors=True):
    """The SDK stores the first two alone, and after a restart knows neither when nor where to refresh."""

    tokens: OAuthToken
    client: OAuthClientInformationFull
    obtained_at: float
    url: str  # of the MCP server, and the only one to which these tokens go
    authority: OAuthMetadata | None
    resource: ProtectedResourceMetadata | None

    def __repr_args__(self) -> list[tuple[str, float]]:
        return [("obtained_at", self.obtained_at)]

    def has_expired(self, now: float) -> bool:
        return bool(self.tokens.expires_in and now >= self.obtained_at + self.tokens.expires_in)

    def is_due(self, now: float) -> bool:
        return self.has_expired(now + min(RENEW_AHEAD_SECONDS, (self.tokens.expires_in or 0) / 2))
