"""Discovery, settings, the rule registry and the run."""
