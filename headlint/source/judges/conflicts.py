"""Turns an operation's refusal of its sizes into the site that is at fault."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from headlint.core.text import Span
from headlint.source import names, records, sizes
from headlint.source.events import Log, Refused
from headlint.source.judges import quantities, rewrites, wording
from headlint.source.judges.blame import Candidate
from headlint.source.site import Conflict, Site
from headlint.source.values import At, Frame, Instance, Size

Scopes = set[Frame | Instance]

_SUMMARIES = {
    "equal": "{0} is given {1} where it needs {2}",
    "broadcast": "{0} cannot match {1} with {2}",
    "divisible": "{0} cannot divide {1} by {2}",
    "fit": "{0} is given {1} where it needs at least {2}",
    "count": "{0} fails for {1} in parts of {2}",
}


def attention_scopes(log: Log) -> Scopes:
    """Return the layers and the calls in which attention was seen."""
    found: Scopes = set()
    for attended in log.attended:
        for frame in callers(attended.at):
            found.add(frame)
            if isinstance(frame.receiver, Instance):
                found.add(frame.receiver)
                # A layer that is only handed queries and keys is a part of the one that makes them.
                if frame.receiver.parent is None or _is_made_by(frame.receiver, attended.head_dim):
                    break
    return found


def likely_attention_scopes(log: Log) -> Scopes:
    """Return the layers and calls that rotate a tensor, or hand their heads to an unknown kernel."""
    places = [*log.rotations, *(one.at for one in log.unknown_calls if one.is_kernel)]
    frames = {at.frame for at in places}
    return {*frames, *(one.receiver for one in frames if isinstance(one.receiver, Instance))}


def _is_made_by(layer: Instance, size: Size) -> bool:
    return any(one.at and one.at.frame.receiver is layer for one in sizes.history(size)) or not sizes.whole(
        size
    )


def callers(at: At | None) -> Iterator[Frame]:
    while at:
        yield at.frame
        at = at.frame.call


def _is_inside(at: At, inside: Scopes) -> bool:
    return any(frame in inside or frame.receiver in inside for frame in callers(at))


def in_users_code(at: At) -> At:
    while at.frame.module.is_stub and at.frame.call:
        at = at.frame.call
    return at


def has_head_size(refusal: Refused) -> bool:
    """Return whether a head count or a head size is a factor of the refused sizes."""
    parts = [part for size in refusal.sizes for part in (size, *sizes.origin(size).parts)]
    return any(set(records.powers(size)) & set(names.HEAD_ROLES) for size in parts)


def may_be_attention(refusal: Refused, inside: Scopes) -> bool:
    """Return whether a refusal may be about attention, and so within this linter's scope."""
    if refusal.demand == "condition":
        # A check of a number against a constant is about what the code supports, and is left alone.
        roles = {names.role_of(one.key) for one in sizes.history(*refusal.sizes)} - {None}
        is_remainder = any(sizes.origin(size).op == "%" for size in refusal.sizes)
        return has_head_size(refusal) and (is_remainder or len(roles) > 1)
    written = (one.at for one in sizes.history(*refusal.sizes) if one.at)
    return (
        refusal.demand == "integer"
        or has_head_size(refusal)
        or _is_inside(refusal.at, inside)
        or any(at.frame.receiver in inside for at in written)
    )


def explained(site: Site, refusal: Refused) -> Site:
    """Return the site with the operation that refuses its value."""
    certain = refusal.certain and quantities.is_real(records.behind(*refusal.sizes))
    return replace(site, fails_at=in_users_code(refusal.at).span, certain=certain)


def not_whole(refusal: Refused) -> Site | None:
    """Return the site where `/` made a head size a float."""
    for size in sizes.history(*refusal.sizes):
        if size.op == "/" and size.at and records.powers(size).get("heads") == -1:
            left, right = (part.at and part.at.text for part in size.parts)
            text = (
                size.at.text.replace("/", "//") if left and right and size.at.text.count("/") == 1 else None
            )
            repair = rewrites.edit(size.at, text, "use `//`") if text else None
            # It is a float for every model.
            found = [one for one in records.behind(size) if one.origin == "paired"]
            return explained(
                quantities.site(size.at, "head size", "float", size.value, found, repair), refusal
            )
    return None


def site_for(refusal: Refused, candidate: Candidate | None, inside: Scopes) -> Site | None:
    """Return the site that the candidate blames, or without one the refusing operation itself."""
    found, at = records.behind(*refusal.sizes), in_users_code(refusal.at)
    if not (has_head_size(refusal) or _is_inside(candidate.at if candidate else at, inside)):
        return None
    sources = _sources(refusal)
    conflict = Conflict(
        summary(refusal),
        sources,
        candidate and sizes.whole(candidate.right),
        (candidate and candidate.text) or "",
    )
    if not candidate:
        return explained(quantities.site(at, "shape", "other", None, found, conflict=conflict), refusal)
    use, holds = candidate.mistake or ("shape", "other")
    text = candidate.text if candidate.is_safe else None
    if use == "head size":
        text = rewrites.head_size(candidate.at, found) or text
    elif refusal.demand == "condition" and holds == "width":
        text = None  # The check would then compare a number with itself.
    is_layers_own = refusal.operation.startswith("`") and candidate.at.frame is not at.frame
    subject = refusal.operation if is_layers_own else "this"
    site = quantities.site(
        candidate.at,
        use,
        holds,
        candidate.value,
        found,
        rewrites.replacing(candidate.at, text),
        conflict=conflict,
        subject=subject,
    )
    return explained(site, refusal)


def with_others(site: Site | None, candidates: list[Candidate]) -> Site | None:
    """Return the site, pointing also at other places where one change clears the same refusal."""
    if not site or not site.conflict:
        return site
    elsewhere = {one.at.span.line: one for one in candidates[::-1] if one.at.span.line != site.span.line}
    labelled = {
        f"or `{one.at.text}` here is to be {sizes.whole(one.right)}": one.at.span
        for one in list(elsewhere.values())[-2:]
    }
    return replace(site, conflict=site.conflict._replace(sources=site.conflict.sources | labelled))


def summary(refusal: Refused) -> str:
    numbers = [wording.counted(size) for size in refusal.sizes]
    if refusal.demand == "condition":
        parts = sizes.origin(refusal.sizes[0])
        shown = (
            f" {parts.op} ".join(map(wording.counted, parts.parts)) if len(parts.parts) == 2 else numbers[0]
        )
        return f"{refusal.operation} fails for {' and '.join([shown, *numbers[1:2]])}"
    return _SUMMARIES[refusal.demand].format(refusal.operation, *numbers)


def _sources(refusal: Refused) -> dict[str, Span]:
    """Return where each of the refused sizes was last written, by a label for the report."""
    sources = {}
    for size in refusal.sizes[:2]:
        written = (
            one
            for one in sizes.history(size)
            if one.at and not one.at.frame.module.is_stub and sizes.whole(one)
        )
        nearest = [one for one in written if one.op not in ("exact", "ceil")]
        if nearest and nearest[0].at:
            sources[f"{sizes.whole(nearest[0])} comes from here"] = nearest[0].at.span
    return sources
