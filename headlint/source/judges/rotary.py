"""Finds code that reads or sets a rotary setting where transformers does not keep it or look for it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from headlint.geometry.rope import rotary_base
from headlint.geometry.rope_table import BLOCKS, behaviour_of
from headlint.source import config_uses
from headlint.source.events import ConfigUse, Log
from headlint.source.index import summary
from headlint.source.judges import rewrites
from headlint.source.site import Holds, Model, Site
from headlint.source.values import At, Record, Size

# Code that names one of these may rebuild the frequencies by hand.
_FREQUENCIES = {"rotary_emb", "inv_freq"}


def judge(log: Log) -> Iterator[Site]:
    for fallback in log.fallbacks:
        default = fallback.default.value if isinstance(fallback.default, Size) else None
        is_lookup = isinstance(fallback.at.node, (ast.Call, ast.IfExp))
        if default and is_lookup and fallback.key in fallback.record.dropped:
            yield from _read(fallback.record, fallback.at, default)
    for record, at in log.dropped_reads:
        yield from _read(record, at, None)
    for index, use in enumerate(uses := log.config_uses):
        if use.kind == "set" and not use.at.frame.module.is_stub:
            yield from _set(use, uses[:index], uses[index + 1 :])


def _read(record: Record, at: At, default: float | None) -> Iterator[Site]:
    base = rotary_base(record.attention) if record.attention else None
    is_right = record.origin == "paired" and base and base.value == default
    if record.origin == "guessed" or is_right or "rope_parameters" in _words(at):
        return
    owner = at.node.value if isinstance(at.node, ast.Attribute) else getattr(at.node, "args", [None])[0]
    repair = None
    if owner and _is_flat(record):
        repair = rewrites.replacing(at, f'{at.frame.piece.text_of(owner)}.rope_parameters["rope_theta"]')
    repairs = [repair] if repair else []
    yield Site(
        at.span, "rotary setting", "moved base", default, Model(), key=config_uses.BASE, repairs=repairs.copy
    )


def _is_flat(record: Record) -> bool:
    """Return whether its family has one rotary block, and not one for each kind of layer."""
    behaviour = behaviour_of(record.family) if record.family else None
    return behaviour is not None and "rope_parameters" in behaviour.blocks


def _set(use: ConfigUse, before: Sequence[ConfigUse], after: Sequence[ConfigUse]) -> Iterator[Site]:
    config, words = use.config, _words(use.at)
    later = [one for one in after if one.config is config]
    kinds = [one.kind for one in later if one.kind != "set"]
    building = next((one for one in reversed(before) if one.kind == "built" and one.config is config), None)
    holds: Holds
    if config.record and use.key in config.record.dropped and "built" in kinds:
        is_also_set = any(one.key in BLOCKS for one in later) or "rope_parameters" in words
        if is_also_set or config.record.origin == "guessed":
            return
        holds, building = "unread base", later[[one.kind for one in later].index("built")]
    elif building and kinds[:1] != ["saved"] and set(kinds) <= {"ran", "saved"} and not words & _FREQUENCIES:
        holds = "late setting"
    else:
        return
    yield Site(use.at.span, "rotary setting", holds, None, Model(), key=use.key, fails_at=building.at.span)


def _words(at: At) -> set[str]:
    """Return the attributes and short strings of the function, or the top level, that holds a node."""
    function = at.frame.function
    return summary.words_in(function.node if function else at.frame.piece.tree)
