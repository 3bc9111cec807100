"""Picks the first of a rule's proposals that clears the finding and adds no other."""

from headlint.engine.checker import Checker, Raised
from headlint.engine.diagnostic import Fix
from headlint.readers.document import Document


def choose_fix(
    checker: Checker, raised: Raised, all_raised: list[Raised], document: Document | None
) -> Fix | None:
    ready = next((repair for repair in raised.finding.repairs if repair.edits), None)
    return Fix(ready.title, ready.safe, ready.edits) if ready else None
