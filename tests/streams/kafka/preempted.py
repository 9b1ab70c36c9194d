"""`footfall`, on a machine so busy that threads stall while Faust makes its queues between them."""

import threading
import time

from mode.threads import MethodQueue

from footfall.tools.cli import main

make = MethodQueue.__init__


def make_slowly(self, *arguments, **options):
    """The main thread finishes last, so that its queue would replace the other's."""
    time.sleep(0.6 if threading.current_thread() is threading.main_thread() else 0.3)
    make(self, *arguments, **options)


if __name__ == "__main__":
    MethodQueue.__init__ = make_slowly
    main()
