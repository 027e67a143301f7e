"""The OpenAPI description of some routes, made from the types that parse their requests."""

import inspect
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter

from nearkin import __version__
from nearkin.service.http.route import Route


class Problem(BaseModel):
    detail: str


def description_of(routes: Sequence[Route]) -> dict[str, Any]:
    types = [Problem, *(kind for route in routes for kind in (route.takes, route.gives))]
    adapters = [
        (at, "validation", TypeAdapter(one)) for at, one in enumerate(types) if not isinstance(one, str)
    ]
    found, shared = TypeAdapter.json_schemas(adapters, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    problem, *schemas = (found.get((at, "validation")) for at in range(len(types)))
    paths: dict[str, Any] = {}
    for route, takes, gives in zip(routes, schemas[::2], schemas[1::2], strict=True):
        answer = {route.gives: {}} if gives is None else _json(gives)
        operation: dict[str, Any] = {
            "description": inspect.getdoc(route.answer),
            "security": [] if route.is_public else [{"token": []}, {}],
            "responses": {
                "200": {"description": "The answer.", "content": answer},
                "4XX": {"description": "The request is refused.", "content": _json(problem)},
                "503": {"description": "Not ready, or too busy.", "content": _json({})},
                "507": {"description": "The disk is full or failing.", "content": _json(problem)},
            },
        }
        if route.method == "POST":
            operation["requestBody"] = {"content": _json(takes)}
        else:
            operation["parameters"] = _parameters(route.takes.model_json_schema())
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "nearkin", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: Any) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _parameters(query: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        for name, schema in query["properties"].items()
    ]
