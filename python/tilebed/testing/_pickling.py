"""Sends a function to a worker process, be it a lambda, a closure or something defined in a notebook.

What a module's file defines at its top level goes by name, and the worker imports that module. Everything
else goes by value, with its source lines, which Triton reads. Only tilebed's own workers load the result.
"""

import builtins
import importlib
import importlib.util
import io
import linecache
import marshal
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any


def dumps(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.namespaces: dict[int, dict[str, Any]] = {}  # the worker's, for the functions that share globals

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return _import, (value.__name__, getattr(value, "__file__", None))
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, types.CellType):
            return _make_cell, (), [value.cell_contents] if _is_filled(value) else [], None, None, _fill_cell
        if isinstance(value, staticmethod | classmethod):
            return type(value), (value.__func__,)
        if isinstance(value, property):
            return property, (value.fget, value.fset, value.fdel)
        if _is_triton_kernel(value):
            names = "version", "do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline"
            options = {name: getattr(value, name) for name in (*names, "launch_metadata")}
            return _construct, (type(value), value.fn, options)
        if not isinstance(value, types.FunctionType | type):
            return NotImplemented
        module = sys.modules.get(value.__module__)
        if value.__module__ != "__main__" and _look_up(module, value.__qualname__) is value:
            is_plain = value.__module__ in (__name__, "builtins")
            return NotImplemented if is_plain else (_look_up, (module, value.__qualname__))
        if isinstance(value, types.FunctionType):
            return self.reduce_function(value)
        return self.reduce_class(value) if value.__module__ != "builtins" else NotImplemented

    def reduce_function(self, function: types.FunctionType) -> Any:
        code, own = function.__code__, function.__globals__
        home = sys.modules.get(own.get("__name__", ""))
        names = {
            "__defaults__",
            "__kwdefaults__",
            "__annotations__",
            "__qualname__",
            "__module__",
            "__dict__",
        }
        attributes = {name: getattr(function, name) for name in names}
        if home is not None and home.__name__ != "__main__" and vars(home) is own:
            namespace, used, submodules = home, {}, []
        else:
            namespace = self.namespaces.setdefault(id(own), {"__name__": "__main__"})  # type: ignore[assignment]
            used = {name: own[name] for name in _names_in(code) if name in own}
            submodules = list(_submodules(used.values(), set(_names_in(code))))
        lines = linecache.getlines(code.co_filename) if namespace is not home else []
        state = attributes, used, submodules
        return (
            _make_function,
            (code, namespace, function.__closure__, lines),
            state,
            None,
            None,
            _fill_function,
        )

    def reduce_class(self, cls: type) -> Any:
        automatic = "__dict__", "__weakref__", "_abc_impl"
        members = {name: member for name, member in vars(cls).items() if name not in automatic}
        return type(cls), (cls.__name__, cls.__bases__, {}), members, None, None, _set_attributes


def _is_triton_kernel(value: Any) -> bool:
    return "triton" in sys.modules and isinstance(value, sys.modules["triton"].JITFunction)


def _is_filled(cell: types.CellType) -> bool:
    return cell != types.CellType()


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _submodules(values: Any, names: set[str]) -> Iterator[types.ModuleType]:
    """Those that the code may reach as attributes, such as scipy.linalg, which need importing too."""
    for value in values:
        if isinstance(value, types.ModuleType):
            found = [
                sys.modules[full] for name in names if (full := f"{value.__name__}.{name}") in sys.modules
            ]
            found = [module for module in found if getattr(module, "__spec__", None)]
            yield from found
            yield from _submodules(found, names - {module.__name__.rpartition(".")[2] for module in found})


# ---- In the worker ----


def _import(name: str, path: str | None) -> types.ModuleType:
    """A module that is not on the search path, as with pytest's importlib mode, is loaded from its file."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        spec = importlib.util.spec_from_file_location(name, path) if path else None
        if not spec or not spec.loader or not f"{name}.".startswith(f"{error.name}."):
            raise
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _look_up(module: Any, qualified_name: str) -> Any:
    for name in qualified_name.split("."):
        module = getattr(module, name, None)
    return module


def _construct(cls: type, function: Any, options: dict[str, Any]) -> Any:
    return cls(function, **options)


def _make_cell() -> types.CellType:
    return types.CellType()


def _fill_cell(cell: types.CellType, contents: list[Any]) -> None:
    if contents:
        cell.cell_contents = contents[0]


def _make_function(code: types.CodeType, namespace: Any, closure: Any, lines: list[str]) -> Any:
    if lines:
        linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    own = namespace if isinstance(namespace, dict) else vars(namespace)
    own.setdefault("__builtins__", builtins)
    return types.FunctionType(code, own, closure=closure)


def _fill_function(function: types.FunctionType, state: Any) -> None:
    attributes, used, _ = state
    _set_attributes(function, attributes)
    function.__globals__.update(used)


def _set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)
