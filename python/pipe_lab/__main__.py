"""`python -m pipe_lab` is the `pipe` command."""

import os
import signal
import sys

from pipe_lab import binary

if __name__ == "__main__":
    # Python ignores these signals, and the commands that `pipe` starts would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = str(binary())
    os.execv(program, [program, *sys.argv[1:]])
