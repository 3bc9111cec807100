"""The config is saved in an encoding that its loader cannot read.

## Why it matters
transformers opens `config.json` as plain UTF-8. A byte-order mark, which Notepad and PowerShell
add, or UTF-16, which PowerShell's `>` writes, makes it report that the file is not valid JSON.
headlint reads the file all the same, so its other findings are unchanged.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, Span, rule

EXAMPLES = [Example('\ufeff{"model_type": "llama"}', found=True), Example.passes(model_type="llama")]


@rule("unloadable-encoding", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    document = attention.document
    if document.format != "json":
        return
    file, start = document.file, 0
    if file.encoding == "utf-8-sig":
        cause = "starts with a byte-order mark (BOM)"
    elif file.encoding != "utf-8":
        cause = f"is saved as {file.encoding.upper()}"
    elif file.text.isascii():
        return
    else:
        try:
            file.text.encode()
            return
        except UnicodeEncodeError as error:
            cause, start = "has a byte here that is not UTF-8", error.start
    # Other programs may well read bytes, and then a mark does no harm.
    certain = document.root["model_type"].written or document.root["_class_name"].written
    loader = "transformers refuses" if document.root["model_type"].written else "Python's `json.load` refuses"
    yield Finding(
        f"the file {cause}, which {loader}; save it as UTF-8 without a BOM",
        at=Span(file, start, start + 1),
        severity=None if certain else Severity.NOTE,
    )
