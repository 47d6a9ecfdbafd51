"""Serves calls to one Python skill. The protocol is described in mod.rs. Runs on Python 3.9 and later.

Anything that only some skills need is imported where it is used, since a start is part of a call's time.
"""

from __future__ import annotations

import _thread
import builtins
import faulthandler
import importlib
import json
import os
import re
import sys
import types

TYPE_CHECKING = False  # Saves importing typing.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, BinaryIO

CHANNEL = 3
VAR_POSITIONAL, VAR_KEYWORDS = 0x04, 0x08
# JSON readers round an integer past 64 bits, so such a number is sent as text.
INTEGERS = range(-(2**63), 2**64)
LONG_DIGITS = re.compile(r"\d{19}")
PLAIN_HINTS = re.compile(r"(?:str|int|float|bool|list|dict|None|Any|object|typing|Optional|List|Dict|class|\W)*")


def load(setup: dict[str, Any]) -> Callable[..., Any]:
    root, entry = setup["root"], setup["entry"]
    if "module" in entry:
        sys.path[0] = root
        module = importlib.import_module(entry["module"])
    else:
        module = load_file(root, entry["file"])
    for name in setup["names"]:
        if callable(function := getattr(module, name, None)):
            return function  # type: ignore[no-any-return]
    raise AttributeError(f"the skill's code has no function `{setup['names'][0]}`")


def load_file(root: str, file: str) -> types.ModuleType:
    """The snapshot is imported as a package, for `from . import x`, and is on the path, for `import x`."""
    from importlib.machinery import ModuleSpec, SourceFileLoader

    path = os.path.join(root, file)
    folder = os.path.dirname(path)
    beside = [] if os.path.exists(os.path.join(folder, "__init__.py")) else [folder]
    sys.path[:1] = dict.fromkeys([*beside, root, os.path.dirname(root)])
    parts = [os.path.basename(root), *file[: -len(".py")].split("/")]
    if not any("." in part for part in parts):
        return importlib.import_module(".".join(parts))
    # A name such as `v1.2.py` cannot be spelt as a module.
    loader = SourceFileLoader(f"{parts[0]}.main", path)
    module = sys.modules[loader.name] = types.ModuleType(loader.name)
    module.__file__, module.__package__, module.__spec__ = path, parts[0], ModuleSpec(loader.name, loader)
    loader.exec_module(module)
    return module


class Caller:
    """Passes a function the parameters that it accepts, as the types that its hints ask for."""

    def __init__(self, function: Callable[..., Any], declared: list[str]) -> None:
        self.function = function
        self.loop: Any = None
        self.positional, self.named, self.takes_any = signature_of(function)
        # An argument that SKILL.md does not declare is the author's own, and no caller may set it.
        self.hidden = set(self.named).difference(declared) if declared else set()
        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        if declared and self.takes_any and flags & VAR_POSITIONAL:  # A decorator's wrapper, which hides what is taken.
            self.named, self.takes_any = declared, False
        self.hints = hints_of(function)

    def __call__(self, params: dict[str, Any]) -> Any:
        arguments = {
            name: convert(value, self.hints[name]) if name in self.hints else value
            for name, value in params.items()
            if (self.takes_any or name in self.named) and name not in self.hidden
        }
        positional = [arguments.pop(name) for name in self.positional if name in arguments]
        result = self.function(*positional, **arguments)
        if isinstance(result, types.AsyncGeneratorType):
            result = collect(result)
        if hasattr(result, "__await__"):
            import asyncio

            # One loop for the worker's life, so that a client made by one call still works in the next.
            self.loop = self.loop or asyncio.new_event_loop()
            asyncio.set_event_loop(self.loop)
            result = self.loop.run_until_complete(result)
        return result


async def collect(items: Any) -> list[Any]:
    return [item async for item in items]


def signature_of(function: Callable[..., Any]) -> tuple[list[str], list[str], bool]:
    """The positional-only names, all names, and whether it has **kwargs."""
    if isinstance(function, types.FunctionType) and not function.__dict__:
        code = function.__code__  # Importing inspect takes as long as starting Python.
        names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        return names[: code.co_posonlyargcount], names, bool(code.co_flags & VAR_KEYWORDS)
    import inspect

    given = inspect.signature(function).parameters.values()
    return (
        [one.name for one in given if one.kind is one.POSITIONAL_ONLY],
        [one.name for one in given if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)],
        any(one.kind is one.VAR_KEYWORD for one in given),
    )


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The hints that ask for something that JSON does not already give."""
    written = getattr(function, "__annotations__", {})
    scope = getattr(getattr(function, "__wrapped__", function), "__globals__", {})
    hints = {}
    for name, hint in written.items():
        if name != "return" and not PLAIN_HINTS.fullmatch(str(hint)):
            try:
                hints[name] = eval(hint, scope) if isinstance(hint, str) else hint
            except Exception:  # noqa: S112 - such as a name that is imported only for the type checker
                continue
    return hints


def convert(value: Any, hint: Any) -> Any:
    import typing

    origin, inner = typing.get_origin(hint), [one for one in typing.get_args(hint) if one is not type(None)]
    kind = origin or hint
    if origin is typing.Annotated or (len(inner) == 1 and origin in (typing.Union, getattr(types, "UnionType", 0))):
        return convert(value, inner[0])
    if value is None or not isinstance(kind, type):
        return value
    if kind in (list, set, frozenset, tuple) and isinstance(value, list):
        each = inner[0] if len(inner) == 1 or Ellipsis in inner else None
        return kind(convert(item, each) for item in value)
    if isinstance(value, dict) and hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if isinstance(value, dict) and hasattr(kind, "__dataclass_fields__"):
        fields = typing.get_type_hints(kind)
        return kind(**{name: convert(item, fields[name]) for name, item in value.items() if name in fields})
    if isinstance(value, str) and hasattr(kind, "fromisoformat"):
        return kind.fromisoformat(re.sub("Z$", "+00:00", value))
    if hasattr(kind, "__members__"):
        return kind(value)
    return kind(str(value)) if kind.__name__ in ("Decimal", "Path", "UUID") else value


def plain(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if hasattr(type(value), "__members__"):
        return plain(value.value)
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, int):
        return value if int(value) in INTEGERS else str(value)
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        items = [plain(item) for item in value]
        try:
            return sorted(items)
        except TypeError:
            return items
    if isinstance(value, (bytes, bytearray)):
        import base64

        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    return plain_object(value)


def plain_object(value: Any) -> Any:
    kind: Any = type(value)
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    for method in ("model_dump", "tolist", "to_dict", "total_seconds"):
        if hasattr(kind, method):
            return plain(getattr(value, method)())
    if hasattr(kind, "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in kind.__dataclass_fields__}
    if hasattr(kind, "keys"):
        keys = list(value.keys())
        fields = {key_text(plain(key)): plain(value[key]) for key in keys}
        if len(fields) < len(set(keys)):
            raise ValueError("two keys of the result are the same once written as JSON")
        return fields
    if hasattr(kind, "is_finite") and not value.is_finite():
        return None
    if isinstance(value, BaseException):
        return f"{kind.__name__}: {value}"
    if kind.__str__ is object.__str__ and hasattr(kind, "__iter__"):
        return [plain(item) for item in value]
    if kind.__str__ is object.__str__ and hasattr(value, "__dict__") and not callable(value):
        return {name: plain(item) for name, item in vars(value).items() if not name.startswith("_")}
    return str(value)  # Decimals, paths and UUIDs among them; text keeps a decimal exact.


def key_text(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key, ensure_ascii=False)


encode: Callable[[Any], str] = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def as_json(result: Any) -> str:
    try:
        text = encode(result)
        if not LONG_DIGITS.search(text):
            return text
    except (TypeError, ValueError):
        pass
    try:
        return encode(plain(result))
    except RecursionError:
        raise ValueError("the result contains itself, or is nested too deeply") from None


def describe(error: BaseException, root: str) -> str:
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(("__main__", "importlib")):
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames)).replace(root + os.sep, "")
    message = f"{type(error).__name__}: {error}"
    if said := getattr(error, "stderr", None):  # A subprocess that failed.
        message += " It said: " + (said.decode(errors="replace") if isinstance(said, bytes) else str(said)).strip()
    if isinstance(error, SystemExit):
        message = f"the skill called exit({error.code!r}) instead of returning"
    return encode({"message": message, "traceback": trace})


def guard_snapshot(root: str) -> None:
    """State kept beside the code would vanish at the next edit, so the write fails where it is made."""

    def refuse_writes(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
            path = str(details[0])
            if path.startswith(root) and "__pycache__" not in path:
                raise PermissionError("a skill's own folder is read-only; keep state in SKILL_DATA_DIR")

    sys.addaudithook(refuse_writes)


class SkillError(Exception):
    """A skill that `execute` called has failed."""

    def __init__(self, skill: str, error: dict[str, Any]) -> None:
        super().__init__(f"`{skill}` failed: {error['message']}")
        self.code: str = error["code"]
        self.upstream_status: int | None = error.get("upstream_status")


class Channel:
    """The line to the runtime, which the skill's threads use one at a time."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self.requests, self.replies = requests, replies
        self.worker = os.getpid()
        self.lock = _thread.allocate_lock()
        self.is_serving = False

    def send(self, line: str) -> None:
        self.replies.write(line.encode(errors="replace") + b"\n")
        self.replies.flush()

    def execute(self, name: str, params: dict[str, Any] | None = None) -> Any:
        """Calls another skill, or `name@version`, and returns its result."""
        request = as_json({"id": 0, "skill": str(name), "params": {} if params is None else params})
        with self.lock:
            if not self.is_serving or os.getpid() != self.worker:
                raise RuntimeError("execute() works only during a call, and in the skill's own process")
            self.send("C" + request)
            envelope = json.loads(self.requests.readline()[1:])["envelope"]
        if "error" in envelope:
            raise SkillError(name, envelope["error"])
        return envelope.get("data")

    def reply(self, line: str) -> None:
        if os.getpid() != self.worker:
            os._exit(0)  # The skill forked, and only one of the two may answer.
        with self.lock:
            self.is_serving = False
            self.send(line)


def serve(setup: dict[str, Any]) -> None:
    faulthandler.enable()
    guard_snapshot(setup["root"])
    os.set_inheritable(CHANNEL, False)
    caller = None
    with open(CHANNEL, "rb") as requests, open(CHANNEL, "wb", closefd=False) as replies:
        channel = Channel(requests, replies)
        module = sys.modules["skilldeck"] = types.ModuleType("skilldeck")
        vars(module).update(execute=channel.execute, SkillError=SkillError)
        vars(builtins).update(execute=channel.execute)
        for request in requests:
            if request.startswith(b"T"):
                os.environ["TRACEPARENT"] = request[1:].decode().strip()
                continue
            channel.is_serving = True
            try:
                caller = caller or Caller(load(setup), setup["declared"])
                reply = "R" + as_json(caller(json.loads(request)))
            except BaseException as error:
                reply = ("E" if caller else "L") + describe(error, setup["root"])
            channel.reply(reply)


if __name__ == "__main__":
    serve(json.loads(sys.argv.pop()))
