"""The `tilebed` command of the package."""

import os
import signal
import sys

from tilebed._installation import COMMAND, command_environment


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the command would inherit
    os.execve(COMMAND, ["tilebed", *sys.argv[1:]], command_environment())


if __name__ == "__main__":
    main()
