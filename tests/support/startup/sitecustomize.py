"""Python runs this at the start of every process of our tests, which start hundreds.

Importing torch and Ray makes millions of objects that live to the end. Looking for garbage among
them, while they are made and again at the exit, takes over a third of such a process's time.
"""

import atexit
import gc

gc.set_threshold(100_000, 20, 100)
atexit.register(gc.freeze)
