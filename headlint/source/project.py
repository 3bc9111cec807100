"""The modules that one file's check imports, and what the index knows of their definitions."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.source import aliases, libraries, records
from headlint.source.execution import UNSET, Execution, OutOfSteps
from headlint.source.index import changes, definitions, marks, modules, overrides, reach, stars, summary
from headlint.source.libraries import stubbed
from headlint.source.machine import Machine
from headlint.source.side_effects import Program
from headlint.source.syntax import deferred
from headlint.source.syntax.pieces import Piece
from headlint.source.values import (
    Arguments,
    Class,
    Frame,
    Function,
    Imported,
    Items,
    Module,
    Record,
    Size,
    Unknown,
    Value,
)
from headlint.workspace.files import Workspace

_STUBS = Path(libraries.__file__).with_name("stubs")
# The stubs are no files of the project, so reading them is not recorded.
_OWN_FILES = Workspace()


class Project:
    """Each check has its own, so that nothing carries over. Imported modules run with no config bound."""

    def __init__(
        self,
        workspace: Workspace,
        release: str | None,
        whole: Program | None = None,
        *,
        requires_version_5: bool = False,
    ) -> None:
        """Without the `whole` program, each module is taken to be what its own text says."""
        self.workspace = workspace
        self.release = release
        self.requires_version_5 = requires_version_5
        self.follows_imports = True
        self._program = whole
        self._modules: dict[Path, Module | None] = {}
        self._summaries: dict[Module, summary.Summary] = {}
        self._unsettled: dict[Module, set[str]] = {}
        self._reached: dict[ast.AST, int] = {}
        # True while a statement of an imported module runs that cannot lead to attention.
        self._lazy = False
        self._is_importing = False

    def summary(self, module: Module) -> summary.Summary:
        if (found := self._summaries.get(module)) is None:
            workspace = _OWN_FILES if module.is_stub else self.workspace
            found = self._summaries[module] = summary.of(workspace, module.disk)
        return found

    def marks(self, definition: Class | Function) -> int:
        """Return what the definition's own code does, counting a softmax or a product in a helper."""
        module, name = definition.frame.module, _indexed_name(definition)
        found = self.summary(module)
        if name not in found["marks"]:
            return summary.marks_in(definition.node, found["imports"])
        own = found["marks"][name]
        is_partial = own & (marks.SOFTMAX | marks.PRODUCT) and not own & marks.ATTENTION
        return own | self.reached(definition) & marks.ATTENTION if is_partial else own

    def reached(self, definition: Class | Function) -> int:
        """Return its marks with those of all that it uses. A nested one has those of what holds it."""
        if definition.node not in self._reached:
            outermost, module = definition, definition.frame.module
            while holder := outermost.frame.function or (
                outermost.frame.outer and outermost.frame.outer.function
            ):
                outermost = holder
            name = _indexed_name(outermost) or summary.TOP_LEVEL
            workspace = _OWN_FILES if module.is_stub else self.workspace
            self._reached[definition.node] = reach.reached(workspace, module.disk, name)
        return self._reached[definition.node]

    def reaches(self, function: Function) -> bool:
        """Return whether its arguments can get to attention, or it can hand back a config or a launch."""
        return bool(self.reached(function) & (marks.JUDGED | marks.LOADS))

    def returns(self, function: Function) -> bool:
        return bool(self.marks(function) & marks.RETURNS)

    def holds_geometry(self, definition: Class | Function) -> bool:
        return bool(self.marks(definition) & marks.GEOMETRY)

    def stub(self, name: str) -> Module:
        module = self.module(_STUBS / f"{name}.py", is_stub=True)
        assert module
        return module

    def module(self, disk: Path, *, is_stub: bool = False) -> Module | None:
        if disk not in self._modules:
            self._modules[disk] = None
            if not is_stub:
                self.workspace.mark("imports")
                if self._program and self._program.may_hide(disk):
                    return None
            # A file that cannot be read is reported when it is checked itself.
            with suppress(Unreadable):
                for piece in (_OWN_FILES if is_stub else self.workspace).outlined(deferred.read, disk):
                    name = Unknown("__name__", besides=frozenset({"__main__"}))
                    self._modules[disk] = module = Module(disk, {"__name__": name}, is_stub=is_stub)
                    self._import(module, piece)
        return self._modules[disk]

    def _import(self, module: Module, piece: Piece) -> None:
        run, saved = Machine(self, Frame(module, piece, module.variables)), (self._lazy, self._is_importing)
        found, whole = self.summary(module)["marks"], None if module.is_stub else self._program
        if whole:
            self._unsettled[module] = whole.unsettled_globals(piece.tree.body)
        urgent = {*whole.urgent_definitions(module.disk, piece.tree.body)} if whole else ()

        def statements() -> Iterator[ast.stmt]:
            for node in piece.tree.body:
                leads_on = any(found.get(name, 0) & marks.GEOMETRY for name in summary.variables_set(node))
                run.is_eager = node in urgent
                self._lazy = not (leads_on or run.is_eager)
                yield node

        self._is_importing = True
        try:
            with suppress(OutOfSteps):
                run.execute_module(statements())
        finally:
            self._lazy, self._is_importing = saved
        if whole:
            whole.patch(run, module)

    def may_be_set(self, variable: str, reader: Module) -> bool:
        self.workspace.mark("imports")
        return bool(self._program and self._program.sets_variable(variable, reader.disk))

    def is_overridden(self, size: Size) -> bool:
        at = records.literal(size)
        if not at or at.frame.function or at.frame.module.is_stub:
            return False
        self.workspace.mark("imports")
        if not self._program:
            return False
        keys = [*changes.keys_set_to(at.node, at.frame.piece.tree.body)]
        # The parameters that the number is later passed to are not its own keys.
        keys += [size.key] if size.record and size.record.at and not size.record.at.frame.function else ()
        return any(self.workspace.ask(overrides.is_overridden, at.frame.module.disk, key) for key in keys)

    def is_imported(self, disk: Path) -> bool:
        return bool(overrides.importers(self.workspace, disk))

    def resolve(self, name: Imported, hops: int = 0) -> Value:
        if not name.importer:
            return name
        workspace, path, folder = self.workspace, name.path, modules.folder_of(name.importer.disk)
        if library := modules.library_path(workspace, path, folder):
            return Imported(library)
        if not self.follows_imports and not name.importer.is_stub:
            return Imported(path)
        if self._lazy and not self._is_constant(path, folder):
            return name
        owner, last = modules.split(path)
        disk = modules.find(workspace, owner, folder) if owner and hops < modules.MOST_REEXPORTS else None
        if (module := disk and self.module(disk)) and (
            found := self._export(module, last, hops + 1)
        ) is not UNSET:
            return found
        if disk := modules.find(workspace, path, folder):
            return self.module(disk) or Imported(path)
        package = workspace.derived(modules.namespace_package, path, name.importer.disk)
        return Module(package / "__init__.py") if package else Imported(path)

    def _is_constant(self, path: str, folder: Path) -> bool:
        places = definitions.at_path(self.workspace, path, folder)
        found = (summary.of(self.workspace, disk)["marks"][name] for disk, name in places)
        return any(one & marks.VARIABLE and one & marks.NUMBERS for one in found)

    def exported(self, module: Module, name: str) -> Value:
        # A module's `__getattr__` answers before a submodule that nothing has imported.
        if name not in module.variables and "__getattr__" in module.variables and not module.starred:
            return Unknown(name)
        found = self._export(module, name, 0)
        return Unknown(name) if found is UNSET else found

    def _export(self, module: Module, name: str, hops: int) -> Value:
        value = module.variables.get(name, UNSET)
        if self._is_importing and self._program and self._program.changes(module.disk, name):
            return aliases.maybe(value)  # This import may really come before the change, or after it.
        if (self._is_importing or hops > 1) and name in self._unsettled.get(module, ()):
            return aliases.maybe(value)
        is_submodule = value is UNSET or (isinstance(value, Imported) and value.path == f".{name}")
        is_package = module.disk.name == "__init__.py"
        if (
            is_package
            and is_submodule
            and (disk := modules.find(self.workspace, f".{name}", modules.folder_of(module.disk)))
        ):
            return self.module(disk) or Unknown(name)
        if is_package and value is UNSET and self.workspace.names(modules.folder_of(module.disk)).get(name):
            return Module(modules.folder_of(module.disk) / name / "__init__.py")
        if isinstance(value, Imported):
            return self.resolve(value, hops)
        if value is not UNSET or not module.starred or hops >= modules.MOST_REEXPORTS // 2:
            return value
        # A later `import *` replaces what an earlier one gave.
        given = (self._starred(module, origin, name, hops + 1) for origin in reversed(module.starred))
        return next((one for one in given if one is not UNSET), UNSET)

    def replacement(self, module: Module, origin: str, name: str) -> Value:
        if isinstance(module.variables[name], Imported) and not self._program:
            # Most modules behind a star import the same names, so only a definition in the first one counts.
            disk = stars.module_of(self.workspace, module.disk, origin)
            is_bound = bool(disk and name in summary.of(self.workspace, disk)["marks"])
        else:
            is_bound = bool(stars.has(self.workspace, module.disk, origin, name))
        return self._starred(module, origin, name, 0) if is_bound else UNSET

    def _starred(self, module: Module, origin: str, name: str, hops: int) -> Value:
        if (is_bound := stars.has(self.workspace, module.disk, origin, name)) is False:
            return UNSET
        was_lazy, self._lazy = self._lazy, self._lazy and not is_bound
        try:
            found = self.resolve(Imported(origin + name, module), hops)
        finally:
            self._lazy = was_lazy
        if isinstance(found, Imported):
            return found if not found.importer and stubbed.is_in_module(origin, name) else UNSET
        disk = stars.module_of(self.workspace, module.disk, origin)
        listed = source.variables.get("__all__") if (source := disk and self.module(disk)) else None
        if isinstance(listed, Items) and all(isinstance(one, str) for one in listed.items):
            return found if name in listed.items else UNSET
        return UNSET if listed is None and name.startswith("_") else found

    def config_behind(self, run: Execution, owner: Unknown, key: str, *, subscripted: bool = False) -> None:
        return None

    def checkpoint(self, run: Execution, path: Value, *, raw: bool, model_type: str | None = None) -> Value:
        return Unknown()

    def stand_in(self, run: Execution, record: Record, key: str) -> Value:
        return Unknown(key)

    def is_urgent(self, run: Execution, cls: Class, arguments: Arguments) -> bool:
        return not self._lazy


def _indexed_name(definition: Class | Function) -> str | None:
    """Return the name that a summary has for it, unless it is nested too deeply to have one."""
    owner = definition.owner if isinstance(definition, Function) else None
    if not definition.name or (owner or definition).frame.outer:
        return None
    return f"{owner.name}.{definition.name}" if owner else definition.name
