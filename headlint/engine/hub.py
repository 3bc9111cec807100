"""Models on the Hugging Face Hub, copied to a scratch folder with only the headers of their weights."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from headlint.engine.discovery import SUFFIXES
from headlint.errors import UsageError
from headlint.readers.safetensors import header_bytes
from headlint.readers.text import Unreadable, shown_as
from headlint.weights import files
from headlint.weights.checkpoint import MAX_INDEX_BYTES, shards_of

_ADDRESS = re.compile(r"hf://(?P<name>[\w.-]+(?:/[\w.-]+)?)(?:@(?P<revision>\S+?))?/?")
# The rest of a repository's JSON and YAML is vocabularies, training logs and evaluation results.
_CONFIG = re.compile(r"config|params|recipe")
# Most headers are shorter, and so take one request.
_HEADER_GUESS = 100_000
_TIMEOUT_SECONDS = 30
_CONNECTIONS = 8


@contextmanager
def fetched(paths: Sequence[str]) -> Iterator[list[str]]:
    """`paths`, with a folder in place of each `hf://org/name[@revision]`."""
    with ExitStack() as cleanup:
        folders = {}
        for address in dict.fromkeys(path for path in paths if path.startswith("hf://")):
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="headlint-")))
            cleanup.enter_context(shown_as(folder, address.removesuffix("/")))
            _copy(address, folder)
            folders[address] = str(folder)
        yield [folders.get(path, path) for path in paths]


def _copy(address: str, folder: Path) -> None:
    if not (parts := _ADDRESS.fullmatch(address)):
        raise UsageError(f"{address}: a Hub model is written hf://org/name or hf://org/name@revision")
    if not find_spec("huggingface_hub"):
        raise UsageError(
            f"{address}: Hub models need huggingface_hub, which the extra `headlint[hub]` installs"
        )
    from huggingface_hub import HfApi

    with _explained(address, parts["name"]):
        model = HfApi().model_info(parts["name"], revision=parts["revision"], timeout=_TIMEOUT_SECONDS)
        names = {file.rfilename for file in model.siblings or () if _stays_inside(file.rfilename)}
        # By commit, so that a push in the meantime cannot pair one config with other weights.
        opening = partial(_opening, parts["name"], model.sha)

        def save(name: str) -> None:
            if name.endswith(".safetensors"):
                raw = header_bytes(partial(opening, name), _HEADER_GUESS)
            else:
                raw = opening(name, MAX_INDEX_BYTES + 1)  # Past every reader's limit, so that it can say so.
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(raw)

        if not (texts := {name for name in names if _is_config_or_source(PurePosixPath(name))}):
            raise UsageError(f"{address}: the repository has no config and no Python source")
        entries = set(_checkpoints(texts, names))
        _in_parallel(save, texts | entries)
        _in_parallel(save, names.intersection(_shards(folder, entries)))


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _is_config_or_source(path: PurePosixPath) -> bool:
    return path.suffix == ".py" or (path.suffix in SUFFIXES and bool(_CONFIG.search(str(path))))


def _checkpoints(configs: Collection[str], names: Collection[str]) -> Iterator[str]:
    beside: dict[PurePosixPath, list[str]] = {}
    for path in map(PurePosixPath, names):
        beside.setdefault(path.parent, []).append(path.name)
    for config in map(PurePosixPath, configs):
        if entry := files.checkpoint(config.name, beside[config.parent]):
            yield str(config.parent / entry)


def _shards(folder: Path, entries: Collection[str]) -> Iterator[str]:
    for index in (PurePosixPath(name) for name in entries if name.endswith(".json")):
        with suppress(Unreadable):  # The check reports it.
            yield from (str(index.parent / shard) for shard in shards_of(folder / index))


def _in_parallel(save: Callable[[str], None], names: Collection[str]) -> None:
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(save, sorted(names)))


def _opening(model: str, commit: str, name: str, count: int) -> bytes:
    """The first `count` bytes of a file, and no more even from a mirror that ignores ranges."""
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    headers = build_hf_headers(library_name="headlint")
    if name.endswith(".safetensors"):
        headers["range"] = f"bytes=0-{count - 1}"
    url = hf_hub_url(model, name, revision=commit)
    with get_session().stream("GET", url, headers=headers, timeout=_TIMEOUT_SECONDS) as response:
        if response.status_code == 416:  # An empty file has no range.
            return b""
        hf_raise_for_status(response)
        raw = bytearray()
        for chunk in response.iter_bytes():
            raw += chunk
            if len(raw) >= count:
                break
    return bytes(raw[:count])


@contextmanager
def _explained(address: str, model: str) -> Iterator[None]:
    from huggingface_hub import constants, errors

    sign_in = "sign in with `hf auth login` or HF_TOKEN"
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # Each release of huggingface_hub lets the errors of its HTTP client through.
        match error:
            case errors.GatedRepoError():
                cause = f"the model is gated; ask for access at {constants.ENDPOINT}/{model}, then {sign_in}"
            case errors.RevisionNotFoundError():
                cause = "the model has no such branch, tag or commit"
            case errors.RepositoryNotFoundError():
                cause = f"there is no such model on the Hub; if it is private, {sign_in}"
            case errors.OfflineModeIsEnabled():
                cause = "HF_HUB_OFFLINE is set, so the Hub was not asked; unset it, or name a local folder"
            case errors.HfHubHTTPError():
                reason = error.server_message or error.response.reason_phrase
                cause = f"{constants.ENDPOINT} answered {error.response.status_code}: {reason}"
            case errors.HFValidationError():
                cause = str(error)
            case OSError():
                cause = f"the model could not be copied: {error}"
            case _:
                cause = f"{constants.ENDPOINT} could not be reached; is this machine offline? ({error})"
        raise UsageError(f"{address}: {cause}") from None
