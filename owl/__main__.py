"""The entry point, of both `owl` and `python -m owl`."""

import gc
import os
import signal
import sys


def main() -> int:
    # Before and after the run there is nothing to save, so Ctrl-C may simply kill. Python's handler prints a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core, which owl never uses
    # What the imports make lasts to the end, so searching it for garbage would only slow the start and the exit.
    gc.disable()
    from owl.cli import main as cli

    gc.freeze()
    gc.enable()
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
