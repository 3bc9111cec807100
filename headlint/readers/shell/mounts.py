"""From a path inside a container to the one that it is mounted, copied or downloaded from."""

from collections.abc import Mapping


def mounted(path: str, mounts: Mapping[str, str]) -> str | None:
    for target, source in sorted(mounts.items(), reverse=True):
        if f"{path}/".startswith(f"{target.rstrip('/')}/"):
            return source + path[len(target.rstrip("/")) :]
    return None
