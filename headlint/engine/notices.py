"""The findings that the engine raises itself. They are selected, ignored and explained like any rule."""

from headlint.core.diagnostic import Severity
from headlint.core.errors import InternalError, Malformed, Unreadable
from headlint.engine.rule import Rule

SYNTAX_ERROR = Rule(
    Malformed.rule,
    Severity.ERROR,
    """A file that holds model geometry cannot be parsed.

## Why it matters
The loader refuses it too. JSON has no comments and no trailing commas.
Broken files that show no sign of being a model are passed over.
""",
)

NOT_CHECKED = Rule(
    Unreadable.rule,
    Severity.ERROR,
    """A file could not be read, or is past a limit on size or nesting.

## Why it matters
A file that was skipped in silence would look like a file that passed.
Add it to `exclude` in the settings if it holds no model.
""",
)

RULE_FAILED = Rule(
    "rule-failed",
    Severity.ERROR,
    """A plugin's rule raised an exception.

## Why it matters
What that rule looks for was not checked in this file. The other rules still ran.
""",
)

INTERNAL_ERROR = Rule(
    InternalError.rule,
    Severity.ERROR,
    """headlint itself raised an exception on this file.

## Why it matters
The file was not fully checked, or its findings got no fixes. The other files were still checked.
This is a bug in headlint, not a fault in the file: please report the message, which names its place.
""",
)

UNUSED_IGNORE = Rule(
    "unused-ignore",
    Severity.WARNING,
    """A `# headlint: ignore[...]` comment matches no finding on its line.

## Why it matters
A stale comment hides the next real fault on that line.
""",
)

NOTICES = (SYNTAX_ERROR, NOT_CHECKED, RULE_FAILED, INTERNAL_ERROR, UNUSED_IGNORE)
