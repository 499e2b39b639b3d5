"""The `oauth` key of a tool server in `agent.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from countersign.settings.base import AnyCase, Many, Section, Text


class OAuth(Section):
    client_id: Text | None = Field(
        default=None, description="A client that you registered. Without it, `countersign login` registers one."
    )
    client_secret: Text | None = Field(default=None, repr=False, description="That client's secret.")
    grant: Annotated[Literal["client_credentials", "authorization_code"], AnyCase] | None = Field(
        default=None,
        description="By default client_credentials with a `client_secret`, and else authorization_code: a login.",
    )
    scopes: Many[Text] = Field(default=[], description="What to ask for. By default, what the server names.")
    issuer: Text | None = Field(
        default=None, description="The only authorization server to trust. By default, the one that the server names."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.client_secret and not self.client_id:
            raise ValueError("A `client_secret` needs its `client_id`.")
        if self.grant == "client_credentials" and not self.client_secret:
            raise ValueError("The grant client_credentials needs a `client_id` and a `client_secret`.")
        if self.issuer and not self.issuer.startswith(("https://", "http://")):
            raise ValueError("The `issuer` is an address, and starts with https://.")
        return self

    @property
    def needs_login(self) -> bool:
        return self.grant == "authorization_code" or not self.client_secret
