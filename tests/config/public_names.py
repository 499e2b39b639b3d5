"""Describes the Python names that a checkout offers. It made `released_names.json`:

    git worktree add ../release 7ee83f2
    .venv/bin/python tests/config/public_names.py ../release > tests/config/released_names.json

A name is public if a module of `config` defines it with no leading underscore, or lists it in `__all__`.
"""

import ast
import inspect
import json
import sys
import textwrap
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

OWN_PACKAGES = ("config.", "countersign.", "sandbox.")


def describe(name, thing):
    """Each dotted name at or under `name`, with its `kind` and, where it has them, `parameters` or a `default`."""
    if inspect.isclass(thing) and thing.__module__.startswith(OWN_PACKAGES):
        return _class(name, thing)
    if inspect.isfunction(inspect.unwrap(thing)):
        kind = "async function" if inspect.iscoroutinefunction(thing) else "function"
        return {name: {"kind": kind, "parameters": _parameters(thing)}}
    return {name: {"kind": "value"}}


def _class(name, cls):
    found = {name: {"kind": "class"}}
    if inspect.isfunction(cls.__init__) and not issubclass(cls, BaseModel):
        found[name]["parameters"] = _parameters(cls)
    for owner in reversed(cls.__mro__):
        if owner.__module__.startswith(OWN_PACKAGES):
            for member in _members(owner):
                found |= _member(f"{name}.{member}", cls, member)
    return found


def _members(cls):
    """What the class's body defines, and what its methods assign to `self`."""
    [tree] = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    assigned = [
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
    ]
    return [member for member in [*_defined(tree), *assigned] if not member.startswith("_")]


def _member(name, cls, member):
    if issubclass(cls, BaseModel) and (field := cls.model_fields.get(member)):
        default = {} if field.is_required() else {"default": _shown(field.default_factory or field.default)}
        return {name: {"kind": "field", **default}}
    if inspect.isroutine(getattr(cls, member, None)) and not inspect.ismethoddescriptor(getattr(cls, member)):
        method = getattr(cls, member)
        kind = "async method" if inspect.iscoroutinefunction(method) else "method"
        return {name: {"kind": kind, "parameters": _parameters(method)}}
    return {name: {"kind": "attribute"}}


def _parameters(function):
    """As in a `def`, without annotations. A keyword-only parameter starts with `*, `, a positional-only ends in `/`."""
    written = []
    for parameter in inspect.signature(function).parameters.values():
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            text += f"={_shown(parameter.default)}"
        marks = {parameter.KEYWORD_ONLY: "*, {}", parameter.POSITIONAL_ONLY: "{}, /"}
        written.append(marks.get(parameter.kind, "{}").format(text))
    return written


def _shown(default):
    """Without class names, which may change, and without addresses."""
    if isinstance(default, BaseModel):
        return f"<model {default.model_dump(exclude_defaults=True)}>"
    return "<factory>" if callable(default) else repr(default)


def _defined(tree):
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from (part.id for part in ast.walk(target) if isinstance(part, ast.Name))


def snapshot(checkout):
    sys.path.insert(0, str(checkout))
    files = {f"config.{file.stem}": file for file in sorted(checkout.glob("config/[!_]*.py"))}
    files["sandbox.stand_in"] = checkout / "sandbox/stand_in/__init__.py"
    found = {}
    for path, file in files.items():
        module = import_module(path)
        assert Path(module.__file__) == file, f"{path} came from {module.__file__}, not from the checkout"
        listed = getattr(module, "__all__", [])
        if listed:
            found[f"{path}:__all__"] = {"kind": "value", "holds": listed}
        for name in [*_defined(ast.parse(file.read_text(encoding="utf-8"))), *listed]:
            if not name.startswith("_"):
                found |= describe(f"{path}:{name}", getattr(module, name))
    for section, keys in import_module("config.key_descriptions").DESCRIPTIONS.items():
        found["config.key_descriptions:DESCRIPTIONS"].setdefault("keys", {})[section] = list(keys)
    return found


if __name__ == "__main__":
    lines = (
        f"  {json.dumps(name)}: {json.dumps(shape)}" for name, shape in snapshot(Path(sys.argv[1]).resolve()).items()
    )
    print("{\n" + ",\n".join(lines) + "\n}")
