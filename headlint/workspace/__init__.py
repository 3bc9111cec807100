"""Where bytes come from: the disk, unsaved edits, a git revision or the Hub."""
