"""`python -m ar`, or this file by its path: how ar starts itself wherever and however it is installed."""

import os
import sys

if __name__ == "__main__":
    if not __package__:
        # Python puts this folder first, where our `git` package would hide GitPython.
        here = os.path.dirname(os.path.realpath(__file__))
        sys.path[:] = [os.path.dirname(here), *(path for path in sys.path if path != here)]
    from ar.cli import main

    main()
