"""Runs a module, and then each class and function in it that nothing in it calls."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from headlint.core.errors import not_checked
from headlint.source import calls, classes, configs, drafts, modules, names, records
from headlint.source.frames import Analysis, Frame, Module
from headlint.source.parsing import At
from headlint.source.values import Arguments, Class, Draft, Function, Record

_MOST_PRESETS = 24
# For a whole file. The most that a real one has been seen to take is 13,000.
_MOST_STATEMENTS = 200_000


def run(analysis: Analysis) -> None:
    module = analysis.modules[analysis.source.file.disk] = Module(analysis.source)
    modules.run(analysis, module)
    listed = list(module.definitions)
    # Callers tend to come after what they call, and know best what it will be given.
    ordered = [one for one in reversed(listed) if analysis.source.shows_sign(one.node)]
    # Those that take a local config class come last, when the others have built their presets.
    ordered.sort(key=lambda one: bool(_config_classes(Frame(analysis, module, {}), one)))
    spent = 0
    for definition in chain(ordered, _inner_classes(analysis, module, len(listed))):
        spent, analysis.statements = spent + analysis.statements, 0
        if spent > _MOST_STATEMENTS:
            raise not_checked(
                analysis.source.file.disk, f"following it takes over {_MOST_STATEMENTS:,} steps"
            )
        _enter(analysis, module, definition)
    _drop_vague_sites(analysis)


def _drop_vague_sites(analysis: Analysis) -> None:
    """A class is run with and without its callers' numbers. Where there are numbers, they decide."""
    known = {(site.span.start, site.holds) for site in analysis.sites.values() if site.value is not None}
    analysis.sites = {
        identity: site
        for identity, site in analysis.sites.items()
        if site.use != "softmax scale" or site.value is not None or (site.span.start, site.holds) not in known
    }


def _inner_classes(analysis: Analysis, module: Module, start: int) -> Iterator[Class | Function]:
    """Those that following the functions has brought to light."""
    for definition in module.definitions[start:]:
        if definition.node not in analysis.followed and analysis.source.shows_sign(definition.node):
            yield definition


def _entry_point(definition: Class | Function) -> Function | None:
    return definition.methods.get("__init__") if isinstance(definition, Class) else definition


def _parameters(definition: Class | Function) -> list[str]:
    function = _entry_point(definition)
    return [one.arg for one in function.parameters.args] if function else []


def _config_classes(frame: Frame, definition: Class | Function) -> list[Class]:
    function = _entry_point(definition)
    found = (configs.annotated_class(frame, one) for one in function.parameters.args) if function else ()
    return [cls for cls in found if isinstance(cls, Class)]


def _presets(frame: Frame, definition: Class | Function) -> Iterator[Record | None]:
    """The configs that this file builds for it, after None for the paired config or the defaults."""
    yield None
    wanted = _config_classes(frame, definition)[:1]
    presets = [record for record in frame.analysis.presets if record.cls in wanted and not record.open]
    yield from map(configs.copy, presets[:_MOST_PRESETS])


def _enter(analysis: Analysis, module: Module, definition: Class | Function) -> None:
    frame = Frame(analysis, module, {})
    was_called = definition.node in analysis.followed
    if isinstance(definition, Class) and classes.is_config(analysis, definition):
        defaults = with_defaults(frame, definition)
        met = configs.meet(frame, definition, "") if analysis.paired else None
        if defaults.draft and met and met.block and met.cls is definition:
            # Defaults that the paired config replaces are not what this code runs with.
            keys = [records.key_for(met, role) for role in ("width", "heads")]
            defaults.draft.withdrawn = all(key and met.block[key].written for key in keys)
        return
    takes_config = any(map(names.is_config, _parameters(definition)))
    if (
        was_called
        and (isinstance(definition, Function) or takes_config)
        and not _config_classes(frame, definition)
    ):
        return
    for preset in _presets(frame, definition):
        frame = Frame(analysis, module, {}, config=preset)
        if isinstance(definition, Class):
            with_defaults(frame, definition)
        else:
            calls.follow(frame, definition, Arguments(guessed=True))


def with_defaults(frame: Frame, cls: Class) -> Record:
    record = Record("config" if classes.is_config(frame.analysis, cls) else "instance", f"`{cls.name}`")
    drafts.start(frame, record, Draft("defaults", At(cls.module.source, cls.node), cls.name))
    classes.construct(frame, cls, Arguments(guessed=record.kind == "instance"), None, record)
    # In this document the defaults are what is written.
    record.written = {
        key: place for key, place in record.defaults.items() if place.name.source is cls.module.source
    }
    return record
