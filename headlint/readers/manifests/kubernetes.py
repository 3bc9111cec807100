"""The variables and mounts of a Kubernetes container."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from headlint.readers.manifests.blocks import Block
from headlint.readers.traced import OPAQUE, Text


def config_maps(roots: Sequence[Block]) -> dict[str, Block]:
    found = (root for root in roots if root["kind"].text.chars == "ConfigMap")
    return {root["metadata"]["name"].text.chars: root["data"] for root in found}


def environment(container: Block, maps: Mapping[str, Block]) -> dict[str, Text]:
    found: dict[str, Text] = {}
    for source in container["envFrom"].items:
        if data := maps.get(source["configMapRef"]["name"].text.chars):
            found |= {source["prefix"].text.chars + name: value for name, value in data.variables()}
        elif source["configMapRef"]:  # One in another file may set any of them, so no default holds.
            found = dict(_unknown(container)) | found
    for item in container["env"].items:
        if name := item["name"].text:
            reference = item["valueFrom"]["configMapKeyRef"]
            data = maps.get(reference["name"].text.chars)
            value = item["value"] or (data and data[reference["key"].text.chars])
            found[name.chars] = referenced(value.text, found) if value else name.becomes(OPAQUE)
    return found


def _unknown(container: Block) -> Iterator[tuple[str, Text]]:
    for text in (item.text for item in (*container["command"].items, *container["args"].items)):
        for match in re.finditer(r"\$\{(\w+):?[-=]", text.chars):
            yield match[1], text.group(match, 1).becomes(OPAQUE)


def mounts(container: Block, volumes: Block) -> Iterator[tuple[str, str]]:
    on_host = {one["name"].text.chars: one["hostPath"]["path"].text.chars for one in volumes.items}
    for mount in container["volumeMounts"].items:
        if source := on_host.get(mount["name"].text.chars):
            inner = posixpath.join(source, mount["subPath"].text.chars)
            yield posixpath.normpath(mount["mountPath"].text.chars), posixpath.normpath(inner)


def referenced(word: Text, variables: Mapping[str, Text]) -> Text:
    """Kubernetes fills in `$(NAME)`. In a script it may be a command instead, if no such variable is set."""

    def value(reference: Text) -> Text:
        name = reference.chars[2:-1]
        return variables.get(name, reference.becomes(OPAQUE) if name.isupper() else reference)

    return word.replaced(r"\$\(\w+\)", value)
