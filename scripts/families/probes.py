"""The edits that are tried on each stack. Each that fails for a reason has a neighbour that passes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from families.keys import Entry
from families.subject import Subject, attribute, changed
from families.trial import Config, Outcome
from headlint.geometry.attention import Attention
from headlint.geometry.entries import is_count
from headlint.geometry.numbers import divisors
from headlint.geometry.spellings import CORE_ROLES, LATENT_ROLES

Probe = tuple[Config, Outcome]


def geometry_probes(subject: Subject, entry: Entry, base: Attention) -> list[Probe]:
    staged = any(isinstance(entry["defaults"][role], list) for role in ("width", "heads"))
    if staged or not base.width or not base.heads or not base.kv_heads or not base.head_dim:
        return [(subject.base, subject.control)]
    keys = {role: names[-1] for role, names in entry["keys"].items()}
    keys.setdefault("head_dim", "head_dim")

    def probe(edit: dict[str, Any]) -> Probe:
        return subject.probe({keys[role]: value for role, value in edit.items() if role in keys})

    width, heads, kv_heads, size = (q.value for q in (base.width, base.heads, base.kv_heads, base.head_dim))
    edits = [{}, *_head_sizes(size, width // heads), *_head_counts(width, heads, kv_heads, size)]
    if "kv_heads" in keys:
        edits += _kv_counts(heads)
    # Moving the width breaks other layers in some families, such as Mamba's.
    quotient = width // heads // 8 * 8
    if probe({"width": heads * (quotient + 16)})[1].runs:
        for wider in (
            *(heads * (quotient + step) for step in (16, 1, 2, 4)),
            heads * quotient + 1,
            heads * 32,
        ):
            edits += [{"width": wider}, {"width": wider, "head_dim": ...}]
        edits += [{"width": heads * (quotient + 16), "head_dim": stated} for stated in (size, quotient + 16)]
    if "rope_dim" in keys and base.rotary_dim:
        turned = base.rotary_dim.value
        edits += [{"rope_dim": turned + 1}, {"rope_dim": turned // 2}, {"head_dim": turned}, {"nope_dim": 65}]
    elif "rotary_dim" in keys:
        edits += [{"rotary_dim": turned} for turned in (16, 17, size, size + 2)]
    elif "rotary_fraction" in keys:
        edits += [{"rotary_fraction": fraction} for fraction in (0.5, 1.0, 17.5 / size)]
    found = [probe(edit) for edit in edits]
    if subject.sections:
        for sections in ([2, 2, 2], [size, size, size]):
            config = subject.with_sections(subject.base, sections)
            found.append((config, subject.exactly(config, subject.reached)))
    return found


def _head_sizes(size: int, quotient: int) -> Iterator[dict[str, Any]]:
    for stated in (
        ...,
        size,
        quotient,
        size * 2,
        size // 2,
        size * 8,
        size + 16,
        size + 1,
        size - 1,
        size + 2,
        size + 4,
        size - 2,
    ):
        yield {"head_dim": stated}


def _head_counts(width: int, heads: int, kv_heads: int, size: int) -> Iterator[dict[str, Any]]:
    """An uneven split is made by moving the heads, to counts whose floored head size can still be rotated."""
    counts = range(2, min(width // 4, 4 * heads + 32))
    even = [count for count in counts if width % count == 0 and count != heads]
    uneven = [count for count in counts if width % count]

    def best(candidates: list[int]) -> list[int]:
        def roughness(count: int) -> tuple[int, int]:
            return sum(width // count % step != 0 for step in (2, 4, 8)), abs(count - heads)

        return sorted(candidates, key=roughness)[:1]

    for count in best(even):
        yield {"heads": count, "kv_heads": count}
        yield {"heads": count, "kv_heads": count, "head_dim": width // count}
        yield {"heads": count, "kv_heads": ...}
    for count in best(uneven):
        for stated in (..., width // count, size):
            yield {"heads": count, "kv_heads": count, "head_dim": stated}
    for count in best([count for count in uneven if count % kv_heads == 0 and kv_heads < heads]):
        yield {"heads": count}
    for count in [count for count in uneven if count % 2 and count > heads // 2][:1]:
        yield {"heads": count, "kv_heads": count}
        yield {"heads": count, "kv_heads": 1}


def _kv_counts(heads: int) -> list[dict[str, Any]]:
    not_dividing = next(count for count in range(3, heads + 4) if heads % count)
    counts = [..., heads, 1, 2, *divisors(heads, near=heads // 2)[:2], not_dividing, heads - 1, 2 * heads]
    return [{"kv_heads": count} for count in counts]


def value_probes(subject: Subject, entry: Entry, base: Attention) -> None:
    """Fills in `takes` and `validates`."""
    loaded = subject.load({})
    entry["takes"], entry["validates"] = {}, {}
    # Keys that can stop the loader even where they size nothing.
    stray = {
        "head_dim": ["head_dim"],
        "kv_heads": [name for name in subject.fields if name == "num_key_value_heads"],
    }
    for role in (*CORE_ROLES, *LATENT_ROLES):
        names = entry["keys"].get(role) or (stray.get(role, []) if "name" not in entry else [])
        if not names:
            continue
        key = names[-1] if role != "layers" or entry.get("name") != "decoder" else names[0]
        built = getattr(base, role, None)
        current = attribute(loaded, key) or (built.value if built else 64)
        values: dict[str, Any] = {"null": None, "zero": 0, "negative": -1}
        if type(current) is int:
            values |= {"float": float(current), "string": str(current), "boolean": True}
        outcomes = {
            kind: subject.exactly(changed(subject.base, {key: v}), subject.reached)
            for kind, v in values.items()
        }
        if role == "head_dim" and base.heads and outcomes["null"].failed:
            # The size that is then derived may be one that fails anyway.
            roomy = {entry["keys"]["width"][-1]: base.heads.value * 128, key: None}
            outcomes["null"] = retry if (retry := subject.run(roomy)).runs else outcomes["null"]
        taken = [kind for kind, outcome in outcomes.items() if outcome.runs]
        if role in ("width", "heads") or subject.reached != "forward":
            # What builds with these, or merely loads, does not go on to compute anything.
            hopeless: tuple[str, ...] = ("zero", "negative", "null") if role in ("width", "heads") else ()
            hopeless = hopeless or (("negative", "zero") if role == "kv_heads" else ("negative",))
            taken = [
                kind
                for kind in taken
                if kind not in hopeless or (kind == "null" and subject.reached == "config")
            ]
        own = [value for name in names if (value := attribute(loaded, name)) and not is_count(value)]
        entry["takes"][role] = taken + sorted({"other" if isinstance(v, dict) else "list" for v in own})
        entry["validates"][role] = ["null"] if outcomes["null"].failed == "config" else []


def per_layer_lists(subject: Subject, entry: Entry) -> dict[str, list[str | None]]:
    """For each list with an item per layer, the stage at which a shorter and a longer one fail."""
    depth_key = entry["keys"].get("layers", [""])[-1]
    loaded = subject.load({})
    depth, usual_depth = attribute(loaded, depth_key), attribute(subject.defaults, depth_key)
    if type(depth) is not int or depth < 2:
        return {}
    lists = {"layer_types": ["full_attention"] * depth}
    for name in subject.fields:
        usual, here = attribute(subject.defaults, name), attribute(loaded, name)
        if (
            isinstance(usual, list)
            and isinstance(here, list)
            and len(usual) == usual_depth > 4
            and len(here) >= depth
        ):
            lists[name] = here[:depth]
    found = {}
    for name, items in lists.items():
        if subject.run({name: items}).runs:
            found[name] = [subject.run({name: other}).failed for other in (items[:-1], [*items, items[-1]])]
    return {name: stages for name, stages in found.items() if any(stages)}
