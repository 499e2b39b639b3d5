"""The OpenAPI document of `/v1`, made from its routes and their models."""

from functools import cache
from itertools import groupby
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from countersign import __version__
from gateway import models
from gateway.bearers import REQUESTER_HEADER
from gateway.errors import STATUS_OF
from gateway.http import KEY_HEADER, LONGEST_WAIT_SECONDS, ROUTES, HttpApi, Route

_OF_ANY_ROUTE = (
    "unauthorized",
    "not_found",
    "too_large",
    "invalid_body",
    "invalid_requester",
    "rate_limited",
    "unavailable",
)


@cache
def document() -> dict[str, Any]:
    used: list[type[BaseModel]] = [models.Request, models.Error, *(route.body for route in ROUTES if route.body)]
    _, schemas = models_json_schema(
        [(model, "validation") for model in used], ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Countersign", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route) -> dict[str, Any]:
    parameters = [
        _parameter(REQUESTER_HEADER, "header", "For a client with `names_requester`: an email or a Slack id.")
    ]
    if "{id}" in route.path:
        parameters.append(_parameter("id", "path", "Such as A-1042.") | {"required": True})
    if route.handler in (HttpApi.create, HttpApi.claim):
        parameters.append(_parameter(KEY_HEADER, "header", "A retry with the same key gets the same answer."))
    if route.handler is HttpApi.read:
        wait = _parameter("wait", "query", f"Seconds to wait. More than {LONGEST_WAIT_SECONDS} counts as that.")
        parameters.append(wait | {"schema": {"type": "number", "minimum": 0}})

    responses = {"200": {"description": "The request.", **_json(models.Request)}}
    if route.handler is HttpApi.create:
        responses["201"] = {"description": "The new request.", **_json(models.Request)}
    for status, codes in groupby(sorted([*_OF_ANY_ROUTE, *route.errors], key=STATUS_OF.__getitem__), STATUS_OF.get):
        responses[str(status)] = {"description": ", ".join(f"`{code}`" for code in codes), **_json(models.Error)}
    body = {"requestBody": {"required": route.body is not models.Claim, **_json(route.body)}} if route.body else {}
    about = {"operationId": route.handler.__name__, "summary": route.handler.__doc__}
    return {**about, "parameters": parameters, **body, "responses": responses}


def _parameter(name: str, place: str, description: str) -> dict[str, Any]:
    return {"name": name, "in": place, "description": description, "schema": {"type": "string"}}


def _json(model: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}}
