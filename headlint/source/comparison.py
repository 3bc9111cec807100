"""Follows code that loads any checkpoint with each released model that it can meet, and compares."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from headlint.source.analysis import Analysis, Result
from headlint.source.bindings.panel import Panel, Released
from headlint.source.index import callers, dispatch
from headlint.source.index.dispatch import Types
from headlint.source.judges.evidence import Evidence
from headlint.source.site import Site

_STEPS_FOR_OTHERS = 10_000
# Code that the first model breaks meets at least this many, so that one which works can be named.
_FEWEST_RIVALS = 3
# A run of more steps than this stops at the first model that works.
_LONG_RUN = 2000


def against_panel(first: Analysis) -> Iterator[Site]:
    """Yield each place where a released model breaks, with one that does not."""
    panel = first.environment.panel
    results = [one for one in first.results if one.outside and one.is_sensitive]
    tried = {(one.start, record.name) for one in results for record in one.outside}
    due = [
        (member, one.start)
        for one in results
        for record in one.outside
        for member in _worth_trying(panel, one, record.only_family)
        if (one.start, member.name) not in tried
    ]
    results += _results(first, due)
    # Code that a table chooses for one family also meets the models that are tried only for that family.
    due = [
        (member, one.start)
        for one in results
        if not any(record.only_family for record in one.outside)
        for site in one.sites
        for member in panel.specific()
        if any(types := _selection(first, one, site)) and dispatch.admits(types, member.model_type)
    ]
    by_start: dict[object, list[Result]] = {}
    for result in results + _results(first, due):
        if result.outside and not result.rejected:
            by_start.setdefault(result.start, []).append(result)
    for rivals in by_start.values():
        yield from _compared(first, rivals)


def _worth_trying(panel: Panel, result: Result, model_type: str | None) -> list[Released]:
    """Long code that the first model passes is tried only with as many others as the budget allows."""
    members = panel.members(model_type)
    if panel.is_chosen:
        return members
    if result.sites:
        return members[: max(_FEWEST_RIVALS, 3 * _STEPS_FOR_OTHERS // max(result.steps, 1))]
    # These show what the first cannot: a head size that is absent or None.
    members.sort(key=lambda one: "head_dim" in one.document.data or one.model_type == "llama")
    return members[: _STEPS_FOR_OTHERS // max(result.steps, 1)]


def _results(first: Analysis, due: Sequence[tuple[Released, ast.AST | None]]) -> list[Result]:
    found: list[Result] = []
    broken = {one.start for one in first.results if one.sites}
    for member in {member.name: member for member, _ in due}.values():
        # Long code that the first model breaks needs only one that works, to compare with.
        passed = (one for one in found if one.outside and not one.sites and not one.rejected)
        settled = {one.start for one in passed if one.start in broken and one.steps > _LONG_RUN}
        if starts := {start for one, start in due if one.name == member.name} - settled:
            environment = replace(first.environment, member=member, built={})
            again = Analysis(first.disk, first.pieces, first.names, environment, Evidence())
            again.run(starts)
            found += again.results
    return found


def _selection(first: Analysis, result: Result, site: Site) -> list[Types]:
    """Return the model types that get to the entry point, to the site's definition, and to its line."""
    workspace, disk = first.environment.project.workspace, site.span.file.disk
    name, at_line = workspace.ask(dispatch.of_line, disk, site.span.line)
    places = [(first.disk, getattr(result.start, "name", "")), (disk, name)]
    return [at_line, *(workspace.ask(dispatch.of_definition, *place) for place in places)]


def _compared(first: Analysis, rivals: Sequence[Result]) -> Iterator[Site]:
    """Yield what the same code showed with each of the models that it accepts."""
    failing = {
        (site.span.line, site.use, name)
        for one in rivals
        for site in one.sites
        for name in (site.model.name, *(record.name for record in one.outside))
    }
    models = {record.name: record.given.get("model_type") for one in rivals for record in one.outside}
    for result in rivals:
        for site in result.sites:
            if site.origin == "paired" or site.use == "shape":
                continue
            selection = _selection(first, result, site)
            admitted = [name for name in models if dispatch.admits(selection, models[name])]
            working = [name for name in admitted if (site.span.line, site.use, name) not in failing]
            is_meant = any(selection) or all(record.only_family for record in result.outside)
            # Code that is wrong for every model is more likely meant for another kind of config.
            if (site.model.name in admitted or not site.model.name) and (
                working or is_meant or first.environment.panel.is_chosen
            ):
                yield replace(site, right_for=next(iter(working), ""), origin=_origin(first, result, site))


def _origin(first: Analysis, result: Result, site: Site) -> Literal["paired", "outside", "guessed"]:
    """A config that was known only by its keys is a checkpoint's if the code's callers load one."""
    workspace, name = first.environment.project.workspace, getattr(result.start, "name", "")
    is_loaded = site.origin == "guessed" and workspace.ask(callers.load_any_checkpoint, first.disk, name)
    return "outside" if is_loaded else site.origin
