"""Works out which commands a shell script runs, and with which words. Nothing is executed."""
