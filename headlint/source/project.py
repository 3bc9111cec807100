"""The Python files around the one being checked: what an import names, and each module's top level."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.source import libraries
from headlint.source.execution import UNSET, Execution, OutOfSteps, Thrown
from headlint.source.libraries import stubbed
from headlint.source.machine import Machine
from headlint.source.syntax import parsing
from headlint.source.syntax.pieces import Piece
from headlint.source.values import Arguments, Class, Frame, Imported, Module, Record, Unknown, Value
from headlint.workspace.files import Workspace

_STUBS = Path(libraries.__file__).with_name("stubs")
_OF_TRANSFORMERS = re.compile(r"\.\.\.(?:configuration_utils|modeling_(?:utils|layers))|\.configuration_\w+")
_MOST_PARENTS = 8
_MOST_HOPS = 8
_MOST_MODULES = 1500


class Project:
    """One for each run. It is also the surroundings of a module that is only imported: none."""

    def __init__(self, workspace: Workspace, release: str | None) -> None:
        self.workspace = workspace
        self.release = release
        self._modules: dict[Path, Module | None] = {}
        self._found = cache(self._find)
        # While a module is imported, the imports of a statement that shows no sign are left for later.
        self._lazy = False

    def tidy(self) -> None:
        """Between two files, so that a large project does not fill the memory."""
        if len(self._modules) > _MOST_MODULES:
            self._modules.clear()

    def stub(self, name: str) -> Module:
        module = self.module(_STUBS / f"{name}.py", Workspace())
        assert module
        module.is_stub = True
        return module

    def module(self, disk: Path, workspace: Workspace | None = None) -> Module | None:
        if disk not in self._modules:
            try:
                pieces = (workspace or self.workspace).parsed(parsing.read, disk).pieces
            except Unreadable:  # It is reported when it is checked itself.
                self._modules[disk] = None
            else:
                self._modules[disk] = module = Module(disk, {"__name__": disk.stem})
                self._import(module, pieces[0])
        return self._modules[disk]

    def _import(self, module: Module, piece: Piece) -> None:
        run, was_lazy = Machine(self, Frame(module, piece, module.variables)), self._lazy
        try:
            for node in piece.tree.body:
                if not isinstance(node, ast.Expr):
                    self._lazy = not isinstance(node, ast.Assign | ast.AnnAssign) or not piece.shows_sign(
                        node
                    )
                    with suppress(Thrown):
                        run.execute([node])
        except OutOfSteps:
            pass
        finally:
            self._lazy = was_lazy

    def resolve(self, name: Imported, hops: int = 0) -> Value:
        if self._lazy or not name.importer:
            return name
        path, folder = name.path, name.importer.disk.parent
        if library := _as_library(path, folder):
            return Imported(library)
        owner, _, last = path.rpartition(".")
        owner = owner if owner.strip(".") else path[: -len(last)]
        if (
            owner
            and hops < _MOST_HOPS
            and (disk := self._found(owner, folder))
            and (module := self.module(disk))
        ):
            found = self._exported(module, last, hops + 1)
            if found is not UNSET:
                return found
        disk = self._found(path, folder)
        # A model's files keep their relative imports when they are copied out of transformers.
        is_copied = _OF_TRANSFORMERS.fullmatch(owner) and not self._found(owner, folder)
        return (disk and self.module(disk)) or Imported(
            f"transformers.{path.lstrip('.')}" if is_copied else path
        )

    def exported(self, module: Module, name: str) -> Value:
        found = self._exported(module, name, 0)
        return Unknown(name) if found is UNSET else found

    def _exported(self, module: Module, name: str, hops: int) -> Value:
        value = module.variables.get(name, UNSET)
        is_package = module.disk.name == "__init__.py"
        is_submodule = value is UNSET or (isinstance(value, Imported) and value.path == f".{name}")
        if is_package and is_submodule and (disk := self._found(f".{name}", module.disk.parent)):
            return self.module(disk) or Unknown(name)
        if isinstance(value, Imported):
            return self.resolve(value, hops)
        for origin in module.starred if value is UNSET and hops < _MOST_HOPS // 2 and not self._lazy else ():
            found = self.resolve(Imported(origin + name, module), hops + 1)
            if not isinstance(found, Imported) or stubbed.is_in_module(origin, name):
                return found
        return value

    def _find(self, path: str, folder: Path) -> Path | None:
        return find(self.workspace, path, folder)

    def config_behind(self, run: Execution, owner: Unknown, key: str, *, subscripted: bool = False) -> None:
        return None

    def checkpoint(self, run: Execution, path: Value, *, raw: bool, model_type: str | None = None) -> Value:
        return Unknown()

    def stand_in(self, run: Execution, record: Record, key: str) -> Value:
        return Unknown(key)

    def is_urgent(self, run: Execution, cls: Class, arguments: Arguments) -> bool:
        return not self._lazy


def _as_library(path: str, folder: Path) -> str | None:
    """Its qualified name, if a library owns it. So it is with the shared parts of transformers."""
    if not path.startswith("."):
        return path if path.partition(".")[0] in libraries.KNOWN else None
    dots = len(path) - len(path.lstrip("."))
    if path.startswith("..auto.") and folder.parts[-3:-1] == ("transformers", "models"):
        return f"transformers.{path.rpartition('.')[2]}"
    is_shared = dots > 1 and len(folder.parts) >= dots and folder.parts[-dots] == "transformers"
    return f"transformers.{path[dots:]}" if is_shared and not path[dots:].startswith("models.") else None


def find(workspace: Workspace, path: str, folder: Path) -> Path | None:
    """The file of the module with this dotted path, as seen from `folder`."""
    parts = [part for part in path.split(".") if part]
    for root in _roots(workspace, path, folder):
        if parts and not {parts[0], f"{parts[0]}.py"} & workspace.names(root).keys():
            continue
        base = root.joinpath(*parts)
        for disk in (base / "__init__.py", base.parent / f"{base.name}.py")[: 1 + bool(parts)]:
            if disk.name in workspace.names(disk.parent):
                return disk
    return None


def _roots(workspace: Workspace, path: str, folder: Path) -> Iterator[Path]:
    if dots := len(path) - len(path.lstrip(".")):
        yield from [folder] if dots == 1 else folder.parents[dots - 2 : dots - 1]
        return
    for root in (folder, *folder.parents[:_MOST_PARENTS]):
        names = workspace.names(root)
        yield from (root, root / "src") if "src" in names else (root,)
        if ".git" in names:
            return
