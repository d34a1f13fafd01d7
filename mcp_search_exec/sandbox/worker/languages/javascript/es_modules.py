"""Makes an ES module the body of a function, with every line where it was.

The body uses `__module`, which the guest's packages/es-module.js provides. Exports are getters,
and the guest puts the imports in a `with` block around the body, so bindings stay live and modules
may import each other in a cycle.
"""

from __future__ import annotations

import json

from tree_sitter import Node

from .corrections import correct_regexes
from .edits import Edits
from .imports import imported_names, rewrite_import_expressions
from .semicolons import parse_with_semicolons
from .syntax import bound_names, field, find, parse, parts_of, text_of

_DEFAULT = "__default"


def es_module(source: bytes) -> str | None:
    """None if the source has no sign of being a module."""
    source, root = parse_with_semicolons(source)
    edits, links = Edits(source), []
    exports: dict[str, str] = {}
    statements = [each for each in parts_of(root) if each.type.endswith("port_statement")]
    for statement in statements:
        if specifier := statement.child_by_field_name("source"):
            links.append(_link(statement, text_of(specifier)))
            edits.replace(statement, ";")
        else:
            exports |= _export(statement, edits)
    uses = rewrite_import_expressions(root, edits, "__module")
    if not (statements or uses):
        return None
    correct_regexes(source, root, edits)
    # Inside `with`, QuickJS cannot compile `name?.()`.
    for callee in find(root, "(call_expression function: (identifier) @found (optional_chain))"):
        edits.wrap(callee, "__module.same(", ")")
    getters = ", ".join(f"[{json.dumps(name)}]: () => {local}" for name, local in exports.items())
    return f"__module.export({{{getters}}});{''.join(links)}{edits.apply()}"


def common_js(source: bytes) -> str:
    """A CommonJS file, with its regexes corrected and each `import()` handed to `__import`."""
    edits, root = Edits(source), parse(source)
    correct_regexes(source, root, edits)
    for keyword in find(root, "(call_expression function: (import) @found)"):
        edits.replace(keyword, "__import")
    return edits.apply()


def _link(statement: Node, specifier: str) -> str:
    """An import or a re-export, as pairs of a name there and a name here. `*` is the namespace."""
    if statement.type == "import_statement":
        namespace, pairs = imported_names(statement)
        pairs += [("*", namespace)] if namespace else []
        return f"__module.importFrom({specifier}, {json.dumps(pairs)});"
    clause = parts_of(statement)[0]
    if clause.type == "namespace_export":
        pairs = [("*", _name(clause.children[-1]))]
    elif clause.type == "export_clause":
        pairs = _pairs(clause)
    else:
        return f"__module.exportAll({specifier});"
    return f"__module.exportFrom({specifier}, {json.dumps(pairs)});"


def _export(statement: Node, edits: Edits) -> dict[str, str]:
    """Remove the `export`, and give each exported name with the variable that holds it."""
    declaration = statement.child_by_field_name("declaration")
    value = statement.child_by_field_name("value")
    if declaration is None and value is None:
        edits.replace(statement, ";")
        clauses = (each for each in parts_of(statement) if each.type == "export_clause")
        return {name: local for clause in clauses for local, name in _pairs(clause)}
    keywords = {child.type: child for child in statement.children}
    edits.replace(keywords["export"], ";")
    if declaration is None:
        assert value is not None
        # As a property's value, an anonymous function or class is named `default`.
        edits.replace(keywords["default"], f"const {{default: {_DEFAULT}}} = {{default:")
        edits.wrap(value, after="};")
        return {"default": _DEFAULT}
    if "default" in keywords:
        edits.replace(keywords["default"])
        return {"default": text_of(field(declaration, "name"))}
    if name := declaration.child_by_field_name("name"):
        return {text_of(name): text_of(name)}
    declarators = (each for each in parts_of(declaration) if each.type == "variable_declarator")
    return {name: name for each in declarators for name in bound_names(field(each, "name"))}


def _pairs(clause: Node) -> list[tuple[str, str]]:
    return [(_name(each.children[0]), _name(each.children[-1])) for each in parts_of(clause)]


def _name(node: Node) -> str:
    return text_of(node).strip("'\"")
