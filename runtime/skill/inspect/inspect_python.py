"""Reads Python skills without importing them: a list of jobs on stdin, a list of reports on stdout."""

from __future__ import annotations

import ast
import json
import os
import re
import sys

TYPE_CHECKING = False  # Importing typing would be a fifth of this program's run.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Function = ast.FunctionDef | ast.AsyncFunctionDef

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SIMPLE_TYPES: dict[str, dict[str, Any]] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "Decimal": {"type": "number"},
    "bool": {"type": "boolean"},
    "Path": {"type": "string"},
    "date": {"type": "string", "format": "date"},
    "datetime": {"type": "string", "format": "date-time"},
    "UUID": {"type": "string", "format": "uuid"},
}
LISTS = {"list", "set", "frozenset", "tuple", "sequence", "iterable"}
MAPS = {"dict", "mapping"}
SECTION = re.compile(r"(Args|Arguments|Parameters|Returns?|Raises|Yields|Examples?|参数|返回)[:：]?$|:(param|return)")


def find_module(parts: list[str], roots: list[str]) -> str | None:
    stems = (os.path.join(root, *parts) for root in roots)
    files = (file for stem in stems for file in (stem + ".py", os.path.join(stem, "__init__.py")))
    return next((file for file in files if os.path.isfile(file)), None)


def local_imports(tree: ast.Module, file: str, roots: list[str]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules, where = [alias.name.split(".") for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            modules = [[*package, alias.name] for alias in node.names]
            where = [os.path.normpath(os.path.join(file, *[".."] * node.level))] if node.level else roots
        else:
            continue
        prefixes = (parts[:length] for parts in modules for length in range(1, len(parts) + 1))
        inside = [
            root for root in where if any(os.path.join(root, "").startswith(os.path.join(top, "")) for top in roots)
        ]
        yield from filter(None, (find_module(prefix, inside) for prefix in prefixes))


def last_name(node: ast.AST | None) -> str:
    """`date` for both `date` and `datetime.date`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def variables_read(tree: ast.Module) -> Iterator[dict[str, Any]]:
    imported = {node.asname: node.name for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}

    def name_of(node: ast.AST) -> str:
        return imported.get(last_name(node), last_name(node))

    for node in ast.walk(tree):
        name: ast.expr | None = None
        if isinstance(node, ast.Subscript) and name_of(node.value) == "environ" and isinstance(node.ctx, ast.Load):
            name = node.slice
        elif isinstance(node, ast.Call) and node.args:
            from_environ = isinstance(node.func, ast.Attribute) and name_of(node.func.value) == "environ"
            if name_of(node.func) == "getenv" or (from_environ and last_name(node.func) in ("get", "pop")):
                name = node.args[0]
        if isinstance(name, ast.Constant) and isinstance(name.value, str):
            has_default = isinstance(node, ast.Call) and len(node.args) + len(node.keywords) > 1
            yield {"text": name.value, "line": name.lineno, "has_default": has_default}


def may_define(tree: ast.Module, names: list[str]) -> bool:
    """Errs towards yes: a wrong no would keep working code from loading."""
    for node in ast.walk(tree):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)) and node.name in (*names, "__getattr__"):
            return True
        if isinstance(node, ast.alias) and (node.asname or node.name) in (*names, "*"):
            return True
        if isinstance(node, ast.Name) and (
            node.id == "globals" or (node.id in names and isinstance(node.ctx, ast.Store))
        ):
            return True
    return False


def literal(node: ast.expr | None) -> Any:
    """The JSON value of a constant expression, or None."""
    try:
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False)) if node else None
    except (ValueError, TypeError):
        return None


def enum_of(values: list[Any]) -> dict[str, Any]:
    kinds = {type(value).__name__ for value in values}
    return {**(SIMPLE_TYPES.get(kinds.pop(), {}) if len(kinds) == 1 else {}), "enum": values}


def union_of(members: list[ast.expr], classes: dict[str, ast.ClassDef]) -> dict[str, Any]:
    """None is dropped: the runtime reads a null argument as one left out."""
    schemas = [schema_of(one, classes) for one in members if not (isinstance(one, ast.Constant) and one.value is None)]
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def class_schema(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> dict[str, Any]:
    if any(last_name(base).endswith("Enum") for base in node.bases):
        values = [literal(line.value) for line in node.body if isinstance(line, ast.Assign)]
        return {} if None in values else enum_of(values)
    others = {name: other for name, other in classes.items() if other is not node}
    fields = [line for line in node.body if isinstance(line, ast.AnnAssign)]
    return {
        "type": "object",
        "properties": {last_name(field.target): schema_of(field.annotation, others) for field in fields},
        "required": [last_name(field.target) for field in fields if field.value is None],
    }


def schema_of(hint: ast.expr | None, classes: dict[str, ast.ClassDef]) -> dict[str, Any]:
    if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
        try:
            return schema_of(ast.parse(hint.value, mode="eval").body, classes)
        except SyntaxError:
            return {}
    if isinstance(hint, ast.BinOp):
        return union_of([hint.left, hint.right], classes)
    inner: list[ast.expr] = []
    if isinstance(hint, ast.Subscript):
        inner = hint.slice.elts if isinstance(hint.slice, ast.Tuple) else [hint.slice]
        hint = hint.value
    name = last_name(hint)
    if name in ("Optional", "Union") and inner:
        return union_of(inner, classes)
    if name == "Literal":
        return enum_of([literal(value) for value in inner])
    if name == "Annotated" and inner:
        notes = [note for note in map(literal, inner[1:]) if isinstance(note, str)]
        return {**schema_of(inner[0], classes), **({"description": notes[0]} if notes else {})}
    if name.lower() in LISTS:
        items = [schema_of(item, classes) for item in inner if not isinstance(item, ast.Constant)]
        return {"type": "array", **({"items": items[0]} if items and items.count(items[0]) == len(items) else {})}
    if name.lower() in MAPS:
        return {"type": "object"}
    return class_schema(classes[name], classes) if name in classes else dict(SIMPLE_TYPES.get(name, {}))


def documented(docstring: str, name: str) -> str:
    """What a Sphinx, NumPy or Google docstring says of one parameter."""
    name = re.escape(name)
    deeper = r"((?:\n\1[ \t]+\S.*)*)"
    forms = (
        rf"^([ \t]*):param (?:\S+ )?{name}:(.*){deeper}",
        rf"^([ \t]*){name} : .*(){deeper}",
        rf"^([ \t]*){name} ?(?:\(.*?\))?[:：](.*){deeper}",
    )
    found = next(filter(None, (re.search(form, docstring, re.MULTILINE) for form in forms)), None)
    return " ".join((found[2] + found[3]).split()) if found else ""


def summary(docstring: str) -> str:
    lines = [line.strip() for line in docstring.splitlines()]
    end = next((at for at, line in enumerate(lines) if not line or SECTION.match(line)), len(lines))
    return " ".join(lines[:end])


def signature(function: Function, tree: ast.Module) -> dict[str, Any]:
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    docstring = ast.get_docstring(function) or ""
    declared = function.args
    positional = declared.posonlyargs + declared.args
    defaults: list[ast.expr | None] = [None] * (len(positional) - len(declared.defaults))
    defaults += [*declared.defaults, *declared.kw_defaults]
    parameters = []
    for argument, default in zip(positional + declared.kwonlyargs, defaults):
        schema = schema_of(argument.annotation, classes)
        if (value := literal(default)) is not None:
            schema = {**(schema or SIMPLE_TYPES.get(type(value).__name__, {})), "default": value}
        if description := documented(docstring, argument.arg):
            schema["description"] = description
        required = default is None
        if (
            required
            and argument.annotation
            and re.search(r"^'?Optional\[|\| None'?$", ast.unparse(argument.annotation))
        ):
            nullable = {"anyOf": [schema_of(argument.annotation, classes), {"type": "null"}], "default": None}
            schema, required = {**nullable, **({"description": description} if description else {})}, False
        parameters.append({"name": argument.arg, "required": required, "schema": schema})
    return {
        "name": function.name,
        "line": function.lineno,
        "summary": summary(docstring),
        "parameters": parameters,
        "takes_any": declared.kwarg is not None,
    }


def describe_entry(tree: ast.Module, names: list[str]) -> dict[str, Any]:
    functions = {node.name: node for node in tree.body if isinstance(node, FUNCTIONS)}
    public = [name for name in functions if not name.startswith("_")]
    wanted = names or (public if len(public) == 1 else ["run"])
    function = next((functions[name] for name in wanted if name in functions), None)
    return {
        "defined": may_define(tree, wanted),
        "signature": signature(function, tree) if function else None,
        "public_functions": public,
    }


def inspect(job: dict[str, Any]) -> dict[str, Any]:
    roots: list[str] = job["roots"]
    if "file" in job["entry"]:
        entry: str | None = os.path.join(roots[0], job["entry"]["file"])
        roots = [os.path.dirname(entry or ""), *roots]
    else:
        entry = find_module(job["entry"]["module"].split("."), roots)
    files = [entry] if entry else []
    report: dict[str, Any] = {"files": files, "variables": []}
    for file in files:  # It grows as imports are found.
        with open(file, "rb") as source:
            code = source.read()
        try:
            tree = ast.parse(code, file)
            compile(tree, file, "exec", dont_inherit=True)  # Finds more, such as a `return` outside a function.
        except (SyntaxError, ValueError) as error:
            text = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
            return {**report, "syntax_error": {"file": file, "line": getattr(error, "lineno", 1) or 1, "text": text}}
        if file == entry:
            report.update(describe_entry(tree, job["names"]))
        if b"env" in code:
            report["variables"] += [{"file": file, **read} for read in variables_read(tree)]
        if b"import" in code:
            files += [found for found in dict.fromkeys(local_imports(tree, file, roots)) if found not in files]
    return report


def inspect_or_none(job: dict[str, Any]) -> dict[str, Any] | None:
    try:
        return inspect(job)
    except (OSError, RecursionError, MemoryError):
        return None


if __name__ == "__main__":
    json.dump([inspect_or_none(job) for job in json.load(sys.stdin.buffer)], sys.stdout)
