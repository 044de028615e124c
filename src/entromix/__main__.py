"""`python -m entromix`."""

import sys

from entromix._cli import main

if __name__ == "__main__":
    sys.exit(main())
