"""Run a command on some cores and record what it used: launch.py FOLDER CORES COMMAND...

A child's peak memory starts at its parent's, so the parent must be as small as this one.
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path


def main(folder: str, cores: str, *command: str) -> int:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    launched = time.time()
    status = subprocess.call(command)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = {
        "launched": launched,
        "wall": time.time() - launched,
        "cpu": usage.ru_utime + usage.ru_stime,
        "memory": usage.ru_maxrss * 1024 / 1e6,
    }
    Path(folder, "usage.json").write_text(json.dumps(used))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
