"""The `ray` command, loaded at once and held until a file `join` appears beside this one."""

import signal
import sys
import time
from pathlib import Path

from ray.scripts.scripts import main

# A shell's background job ignores these, and Ray's tasks would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

while not Path(__file__).with_name("join").exists():
    time.sleep(0.02)
sys.exit(main())
