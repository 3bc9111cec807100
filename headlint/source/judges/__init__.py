"""From what the interpreter saw to the documents and sites that rules look at."""
