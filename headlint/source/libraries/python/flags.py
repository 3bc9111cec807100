"""What a program is started with: its flags and its environment."""

from __future__ import annotations

from headlint.source import names, records, sequences
from headlint.source.execution import Execution
from headlint.source.libraries.registry import FUNCTIONS, METHODS
from headlint.source.values import Arguments, Dictionary, Items, Record, Size, Unknown, Value, Written


@FUNCTIONS("os.environ.get os.getenv")
def _environment(run: Execution, call: Arguments) -> Value:
    """Return the default, which is what a run with no variables set gets."""
    value, written, name = call.get(1, "default"), call.written(1), call.get(0, "key")
    if not run.frame.module.unbound.keys().isdisjoint((f"os.environ.{name}", "os.environ.get")):
        return Unknown()
    if value is not None and isinstance(name, str) and run.environment.may_be_set(name, run.frame.module):
        return Unknown()
    if isinstance(value, str) and value.isdecimal() and len(value) < 20 and written:
        return Size(int(value), at=written.value)
    return value if isinstance(value, Size) else Unknown(usually=value if isinstance(value, str) else None)


@METHODS[Unknown]("add_argument")
def _add_argument(run: Execution, call: Arguments) -> Value:
    """Record a flag's default, which is what a run with no flags gets."""
    flags = [
        index for index, one in enumerate(call.positional) if isinstance(one, str) and one.startswith("--")
    ]
    if not flags or not (flag := call.written(flags[0])):
        return Unknown()
    key = call.named.get("dest", str(call.positional[flags[0]])[2:].replace("-", "_"))
    value, default = call.named.get("default"), call.written("default")
    if isinstance(value, str) and value.isdecimal() and len(value) < 20 and default:
        value = Size(int(value), at=default.value)
    # A flag that comes again is another parser's.
    if not (record := run.flags) or key in record.given:
        record = run.flags = Record(
            "flags", "the argument parser", records.label(call.at, "arguments"), call.at
        )
        run.log.records.append(record)
    is_text = "type" not in call.named or getattr(call.named["type"], "path", "") == "builtins.str"
    if run.is_plain and is_text and isinstance(key, str) and isinstance(value, str):
        records.enter(record, key, value)
    elif (
        isinstance(key, str)
        and default
        and (isinstance(value, Size) or (value is None and names.role_of(key)))
    ):
        records.enter(record, key, value or Unknown(key), Written(flag.value, default.value))
    elif isinstance(key, str):
        choices = call.named.get("choices")
        listed = sequences.exactly(choices) or () if isinstance(choices, Items) else ()
        among = tuple(one for one in listed if isinstance(one, str))
        records.enter(
            record, key, Unknown(key, usually=value if isinstance(value, str) else None, among=among)
        )
    return Unknown()


@FUNCTIONS("os.environ.setdefault os.environ.update os.putenv")
def _set_environment(run: Execution, call: Arguments) -> Value:
    run.rebind(f"os.environ.{name}" if isinstance(name := call.get(0), str) else "os.environ.get")
    return Unknown()


FUNCTIONS("sys.argv.append sys.argv.extend sys.argv.insert")(lambda run, call: run.rebind("sys.argv"))


@METHODS[Unknown]("set_defaults")
def _set_defaults(run: Execution, call: Arguments) -> Value:
    if record := run.flags:
        for key in list(record.given) if call.rest == "open" else ():
            records.enter(record, key, Unknown(key))
        for key, value in call.named.items():
            records.enter(record, key, value, call.written(key))
    return None


@METHODS[Unknown]("parse_args")
def _parse(run: Execution, call: Arguments) -> Value:
    """Words that the code passes itself replace the defaults. Those from outside are a user's."""
    if not (record := run.flags) or call.get(2, "namespace") is not None:
        return run.call(Unknown(), call)
    if "sys.argv" in run.frame.module.unbound and call.get(1, "args") is None:
        record.given.update({name: Unknown(name) for name in record.given})
    words = sequences.listed(given) if isinstance(given := call.get(1, "args"), Items) else ()
    for word in words:
        key = word.partition("=")[0].lstrip("-").replace("-", "_") if isinstance(word, str) else ""
        is_flag = isinstance(word, str) and word.startswith("-")
        for name in [one for one in record.given if is_flag and (one == key or key not in record.given)]:
            records.enter(record, name, Unknown(name))
    made = Dictionary(dict(record.given), dict(record.written), "open", record, True)
    run.created(made.entries, made.written, vars(made))
    return made


METHODS[Unknown]("parse_known_args")(lambda run, call: Items((_parse(run, call), Unknown())))
