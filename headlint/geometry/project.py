"""Finds the geometries of a config that no known loader reads, from its bases and the project's code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from headlint.core.document import UNKNOWN, Change, ConfigInCode, Document, Key, KeyPath
from headlint.geometry import bases, dialects, joined
from headlint.geometry.attention import Attention, Origin, Quantity
from headlint.geometry.joined import Built, LoadBudget, Loader, Request, value_at
from headlint.geometry.overlays import Config, of_command, of_file, with_defaults
from headlint.geometry.spellings import CORE_ROLES
from headlint.readers.python_configs import FLAGS
from headlint.workspace.files import Workspace

Resolver = Callable[[Document], list[Attention]]

# A file with more head counts than this is a table of models or of results, and gets plain arithmetic.
_MOST_FOLLOWED = 24


def geometries(workspace: Workspace, document: Document, resolve: Resolver, load: Loader) -> list[Attention]:
    """Return what `resolve` finds by the names of the keys, with what the code builds in its place."""
    is_code, is_command = isinstance(document, ConfigInCode), document.format == "command"
    found = [one for one in resolve(document) if not is_code or _is_set_as_attribute(one)]
    known = [one for one in found if one.known.loader or one.remote]
    if is_command:
        config = None if known else of_command(workspace, document)
    else:
        is_relevant = bases.names_a_base(document.data) or next(joined.requests(document.data), None)
        config = of_file(workspace, document) if is_relevant else None
    if not config:
        return found
    if config.has_bases and not known and not is_code:
        found = list(_inheriting(resolve(replace(document, data=config.data)), config))
    paths, budget = list(joined.requests(config.data)), LoadBudget()
    paths = [one for one in paths if len(paths) <= _MOST_FOLLOWED and _is_set_here(one, config)]
    built: list[Attention] = []
    for path in _unclaimed(paths, document, known):
        block = document.root if is_command else _nearest_block(document, path[:-1])
        loaded = _loaded(workspace, document, config, path, load, budget)
        if not loaded and not any(_counts(other, path, config) for other in found):
            loaded = joined.by_names(config.data, path)
        for one in loaded:
            for attention in joined.attention(one, block, config.key_at):
                same = [other for other in found if _counts(other, _stage(one, path), config)]
                if _says_more(one, attention, same) and not any(
                    _is_twin(attention, other) for other in built
                ):
                    found = [other for other in found if other not in same]
                    built.append(attention)
    return found + built


def _loaded(
    workspace: Workspace, document: Document, config: Config, path: KeyPath, load: Loader, budget: LoadBudget
) -> list[Built]:
    """Return what is built from numbers of this file, or from a default in place of its misspelt key."""

    def of(config: Config) -> Sequence[Built]:
        return load(
            Request(config.data, config.near, path, config.is_complete, budget, document.format == "gin")
        )

    built = of(config)
    is_data = document.format in ("yaml", "json", "toml")
    if is_data and path[-1] and not any(one.is_followed or "width" in one.numbers for one in built):
        # Nothing proves that the program merges the two, and so nothing is an error.
        fuller = with_defaults(workspace, config, path)
        built = [one._replace(certain=False) for one in of(fuller)] or built if fuller else built
    if document.format == "command" and not config.key_at(path):
        # The script's default may be meant for another of its models.
        built = [one for one in built if one.certain and one.is_followed]
    return [
        one
        for one in built
        if (path[-1] and one.parameters) or any(config.key_at(source) for source in one.sources)
    ]


def _says_more(built: Built, attention: Attention, same: Sequence[Attention]) -> bool:
    """Code that only divides the same two numbers adds nothing to what their names say."""
    numbers = [(one.width and one.width.value, one.heads and one.heads.value) for one in (attention, *same)]
    return built.is_followed or bool(built.parameters) or numbers[0] not in numbers[1:]


def _is_twin(one: Attention, other: Attention) -> bool:
    """One place gets one finding."""
    places = [each.heads and (each.heads.key.path, each.heads.value) for each in (one, other)]
    return places[0] == places[1] and (one.block.path == other.block.path or bool(one.heads))


def with_configs(
    followed: Sequence[Document], configs: Sequence[Document], resolve: Resolver
) -> list[Document]:
    """Return the documents of a Python file, with each head count in only one of them.

    `followed` come from running the file. A number that this took to a loader stays there.
    Any other is judged in `configs`, if some code reads its key.
    """
    seen = [(document, [one for one in resolve(document) if one.heads]) for document in followed]
    loaded = {one.heads.span for _, found in seen for one in found if one.heads and one.known.loader}
    # A script that builds attention itself says where its dicts go. Only its flags may have other readers.
    is_script = any(one.known.loader for document in followed for one in resolve(document))
    kept = []
    for whole in configs:
        config = replace(
            whole, data={key: one for key, one in whole.data.items() if key == FLAGS or not is_script}
        )
        keys = (Key(config, path) for path in joined.head_keys(config.data))
        firsts = {key: key[0] if isinstance(key.value, list) else key for key in keys}
        kept += [config.changed(Change(key, "set", UNKNOWN) for key in firsts if firsts[key].span in loaded)]
    taken = {one.heads.span for config in kept for one in resolve(config) if one.heads}
    return kept + [
        document
        for document, found in seen
        if not found or not taken >= {one.heads.span for one in found if one.heads}
    ]


def unjudged(documents: Sequence[Document], resolve: Resolver) -> Iterator[Key]:
    """Yield each head count that a file sets, and that met no width, head size or other count."""
    met = [
        key
        for document in documents
        for one in resolve(document)
        if one.heads and (one.width or one.head_dim or (one.kv_heads and one.kv_heads.written))
        for key in (*(each.key for each in one.quantities if each), *(each.key for each in one.entries))
    ]
    for document in documents:
        if document.format == "python" and not isinstance(document, ConfigInCode):
            continue
        known = [one for one in resolve(document) if one.known.loader and not joined.is_own(one)]
        for path in _unclaimed(list(joined.head_keys(document.data)), document, known):
            key = Key(document, path)
            if joined.surely_counts_heads(key.name) and not any(_holds(key, one) for one in met):
                yield key


def _holds(key: Key, other: Key) -> bool:
    """Python can give one number to several documents, and a reference to several keys."""
    if key.document is other.document and other.path[: len(key.path)] == key.path:
        return True
    if key.document.format == "yaml":
        return key.span.text.strip("\"'").startswith(("$", "*")) or key.span == other.span
    return key.document.format in ("python", "gin") and (
        key.span.text.startswith("%") or key.span.start <= other.span.start < key.span.end
    )


def _counts(attention: Attention, path: KeyPath, config: Config) -> bool:
    """Return whether its head count is at this path, or is an item of the list there."""
    spelt = (*attention.block.path, *attention.stack.keys.get("heads", ())[:1])
    own, key = attention.heads.key.path if attention.heads else spelt, config.key_at(path)
    return own[: len(path)] == path or bool(key and key.path == own)


def _stage(built: Built, path: KeyPath) -> KeyPath:
    """Of a list of head counts, code may have been followed with only some."""
    heads = built.numbers["heads"].path
    return heads if heads and (heads[:-1] == path or not path[-1]) else path


def _is_set_as_attribute(attention: Attention) -> bool:
    """The dicts and variables of a Python file get their plain arithmetic when it is followed as code."""
    if not attention.heads or attention.known.loader:
        return False
    key = attention.heads.key
    name = (key.parent if isinstance(key.path[-1], int) else key).name_span.text
    return "." in name and not name.startswith("self.")


def _nearest_block(document: Document, path: KeyPath) -> Key:
    block = Key(document, path)
    return block if isinstance(block.value, dict) or not path else _nearest_block(document, path[:-1])


def _is_set_here(path: KeyPath, config: Config) -> bool:
    """A head count from a base is judged again only if this file sets a number beside it or above it."""
    for end in range(len(path)):
        block = value_at(config.data, path[:end])
        for key, value in block.items() if isinstance(block, dict) else ():
            first = value[0] if isinstance(value, list) and value else value
            if type(first) is int and config.key_at((*path[:end], key)):
                return True
    return False


def _unclaimed(paths: list[KeyPath], document: Document, known: Sequence[Attention]) -> list[KeyPath]:
    """Drop the keys that a known loader reads, and those that a dialect says are not attention."""
    listed = dialects.blocks(document) if paths else None
    free = [block.path for block, family in listed or () if not family or not family.loader]
    taken = {one.block.path for one in known}
    if document.format == "json":  # All of a saved config is its library's.
        paths = [one for one in paths if not any(one[:end] in taken for end in range(len(one)))]
    return [
        path
        for path in paths
        if (listed is None or any(path[: len(block)] == block for block in free)) and path[:-1] not in taken
    ]


def _inheriting(found: list[Attention], config: Config) -> Iterator[Attention]:
    """Keep those that this file has a part in. To it, what a base sets is a default."""
    for attention in found:
        numbers: dict[str, Quantity | None] = {name: getattr(attention, name) for name in CORE_ROLES}
        written = {name: one for name, one in numbers.items() if one and one.written}
        keys = {name: config.key_at(one.key.path) for name, one in written.items()}
        located: dict[str, Any] = {
            name: replace(one, key=key) if (key := keys[name]) else replace(one, origin=Origin.DEFAULT)
            for name, one in written.items()
        }
        own = tuple(one for one in attention.entries if config.key_at(one.key.path))
        if own or any(key for name, key in keys.items() if name != "layers"):
            yield replace(attention, entries=own, **located)
