"""Applies to each imported module what the rest of the program may do to it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from headlint.source import aliases
from headlint.source.execution import Execution, OutOfSteps
from headlint.source.index import definitions, program, summary
from headlint.source.interpreter import effects
from headlint.source.syntax.pieces import Definition
from headlint.source.values import Class, Dictionary, Instance, Items, Module, Unknown, Value
from headlint.workspace import search
from headlint.workspace.files import Workspace


@dataclass
class Program:
    """A file with all that it imports."""

    workspace: Workspace
    disk: Path

    @cached_property
    def _patches(self) -> dict[str, program.Patches]:
        return self.workspace.ask(program.patches, self.disk)

    def may_hide(self, module: Path) -> bool:
        """Return whether an import may find another module of this name."""
        hidden = self.workspace.ask(program.hidden, self.disk)
        return any(str(one) in hidden for one in (module.with_suffix(""), *module.parents) if hidden)

    def sets_variable(self, name: str, reader: Path) -> bool:
        return self.workspace.ask(program.sets_variable, self.disk, reader, name)

    def changes(self, module: Path, name: str) -> bool:
        """Return whether the program's own file changes this global of another."""
        found = self._patches.get(str(module))
        return bool(found and name in found["changed_by_program"])

    def patch(self, run: Execution, module: Module) -> None:
        """Forget what the other files may change in a module that was just imported."""
        if not (found := self._patches.get(str(module.disk))):
            return
        with suppress(OutOfSteps):
            effects.escape(run, [module.variables.get(name) for name in found["altered"]], is_thorough=True)
            for name, keys in found["stored"].items():
                for owner, key in product(_parts(module.variables.get(name)), dict.fromkeys(keys)):
                    effects.forget(run, owner, key)
        module.variables |= {name: Unknown(name) for name, keys in found["stored"].items() if name in keys}
        for name, users in found["registries"].items():
            table = module.variables.get(name)
            for key in [*table.entries] if isinstance(table, Dictionary) else ():
                if any(search.mentions(self.workspace, Path(user), key) for user in users):
                    effects.forget(run, table, key)

    def urgent_definitions(self, module: Path, body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
        """Yield the definitions that must run in their place, since a global that they use is changed."""
        changed_later = set[str]()
        names = {name for one in self._patches.values() for name in one["changed_by_program"]}
        for node in reversed(body):
            if isinstance(node, (ast.ClassDef, Definition)):
                members = node.body if isinstance(node, ast.ClassDef) else ()
                changed = changed_later.union(*map(summary.variables_set, members))
                uses = {*summary.uses_of(self.workspace, module, node.name)}
                traced = (use for use in sorted(uses) if not names.isdisjoint(use.split(".")))
                places = (place for use in traced for place in definitions.used(self.workspace, module, use))
                if uses & changed or any(self.changes(*one) for one in places):
                    yield node
            changed_later.update(summary.variables_set(node))

    @staticmethod
    def unsettled_globals(body: Sequence[ast.stmt]) -> set[str]:
        """Return the globals that are set before and after an import, which may be circular and read them."""
        assigned, exposed, found = set[str](), set[str](), set[str]()
        for node in body:
            names = set(summary.variables_set(node))
            found |= names & exposed
            assigned |= names
            exposed |= assigned if isinstance(node, (ast.Import, ast.ImportFrom)) else set()
        return found


def _parts(value: Value) -> list[Value]:
    """Return an object with all the objects that it holds, at any depth."""
    found = aliases.targets(value)
    for one in found:
        held = one.members.values() if isinstance(one, Class) else aliases.children(one)
        objects = (part for part in held if isinstance(part, (Class, Dictionary, Instance, Items)))
        found += (part for part in objects if part not in found)
    return found
