"""One rank of a job that hangs on its last."""

import os
import time

from torch.distributed.distributed_c10d import all_reduce

print("waits", flush=True)
if int(os.environ["RANK"]) == int(os.environ["WORLD_SIZE"]) - 1:
    time.sleep(3000)
all_reduce()
