"""The entry point, of both `owl` and `python -m owl`."""

import signal
import sys


def main() -> int:
    # Before and after the run there is nothing to save, so Ctrl-C may simply kill. Python's handler prints a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from owl.cli import main as cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
