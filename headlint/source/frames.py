"""The state of the analysis: of one file, of one module, and of one function being followed."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from pathlib import Path

from headlint.core.document import Document
from headlint.geometry.family import Role
from headlint.source.names import Stream
from headlint.source.parsing import At, Node, Source
from headlint.source.site import Site
from headlint.source.values import Class, Doubt, Function, Number, Record, Value
from headlint.workspace.files import Workspace

# Calls are followed this deep, and only until this many statements have been visited from one entry point.
MAX_CALL_DEPTH = 8
MAX_STATEMENTS = 10_000


@dataclass(slots=True, eq=False)
class Analysis:
    """One pass over one file, with at most one paired config."""

    workspace: Workspace
    source: Source
    paired: Document | None
    # What a relative path in the code may start from, besides its own folder.
    root: Path
    release: str | None
    # Whether the settings pair the two, so that the config is the code's whatever its model_type.
    is_named_pair: bool = False
    # Whether files are parsed whole, and not a function at a time.
    parses_whole: bool = False
    found: dict[tuple[str, Path], Path | None] = field(default_factory=dict)
    modules: dict[Path, Module | None] = field(default_factory=dict)
    sites: dict[tuple[object, ...], Site] = field(default_factory=dict)
    # The geometry that the file writes, and the config objects that it builds from local classes.
    drafted: list[Record] = field(default_factory=list)
    presets: list[Record] = field(default_factory=list)
    met: dict[object, Record] = field(default_factory=dict)
    followed: set[object] = field(default_factory=set)
    # Names for the width that this file uses for the size of one head, as in `embed_dim *= num_heads`.
    per_head: set[str] = field(default_factory=set)
    # The literals of head counts that reach a layer which is known to split some other width, or none.
    placed_heads: set[ast.AST] = field(default_factory=set)
    statements: int = 0


@dataclass(slots=True, eq=False)
class Module:
    source: Source
    variables: dict[str, Value] = field(default_factory=dict)
    starred: list[str] = field(default_factory=list)
    # Its constants that are named for a quantity, such as `N_HEAD = 6`.
    constants: Record = field(default_factory=lambda: Record("instance", "this file"))
    # Its classes and functions, in order.
    definitions: list[Class | Function] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Frame:
    analysis: Analysis
    module: Module
    variables: dict[str, Value]
    function: Function | None = None
    # The instance whose method this is, and the config that a stray `model.config` is taken to be.
    instance: Record | None = None
    config: Record | None = None
    towers: dict[str, Record] = field(default_factory=dict)
    # The functions that it is inside since its entry point, and how many came before that.
    callers: tuple[ast.stmt, ...] = ()
    nesting: int = 0
    # The frame that called it, and the parameters for which that wrote one of a model's quantities.
    caller: Frame | None = None
    passed: dict[str, Number] = field(default_factory=dict)
    # How many conditions that could not be decided stand above the current statement.
    unsure: int = 0
    # Whether the code is meant to raise, as under `pytest.raises`.
    expects_failure: bool = False
    # The projections that those conditions name, as in `if target == "q_proj"`.
    about: tuple[tuple[str, Stream], ...] = ()
    returned: list[Value] = field(default_factory=list)
    # The lookups of a head size or KV heads that found nothing, and the roles that were found.
    misses: list[Doubt] = field(default_factory=list)
    reads: set[Role] = field(default_factory=set)
    # The quotients that were computed under an undecided condition, or compared rather than used.
    tentative: list[Doubt] = field(default_factory=list)
    # What the condition being evaluated demands of a model, should it guard a `raise`.
    demands: list[tuple[Record, str]] = field(default_factory=list)
    # Doubts about the values that were used, which become sites when the function ends.
    used: list[tuple[Doubt, At | None]] = field(default_factory=list)
    # The caches that it sizes without the KV heads, and the names that it also sizes with them.
    caches: list[tuple[str, Number, At | None]] = field(default_factory=list)
    grouped: set[str] = field(default_factory=set)
    parser: Record | None = None
    # The statement by which the code last left a block.
    left_by: ast.stmt | None = None

    @property
    def depth(self) -> int:
        return len(self.callers)

    def at(self, node: Node) -> At:
        return At(self.module.source, node)

    @property
    def is_checked(self) -> bool:
        """Whether what happens here is reported: not in a module that was only imported."""
        return self.module.source is self.analysis.source and not self.expects_failure

    @property
    def may_follow(self) -> bool:
        return self.depth + self.nesting < MAX_CALL_DEPTH and self.analysis.statements < MAX_STATEMENTS

    @property
    def scope(self) -> str:
        """The dotted name of the function, which tells the documents of a file apart."""
        if not self.function:
            return ""
        owner = self.function.cls
        return f"{owner.name}.{self.function.node.name}" if owner else self.function.node.name

    def enter(self, function: Function, variables: dict[str, Value]) -> Frame:
        return Frame(
            self.analysis,
            function.module,
            variables,
            function,
            instance=function.receiver,
            config=self.config,
            callers=(*self.callers, function.node),
            nesting=self.nesting,
            caller=self,
            expects_failure=self.expects_failure or function.has_decorator("xfail", "expectedFailure"),
        )
