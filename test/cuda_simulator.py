"""Runs a script in Numba's CUDA simulator, which is chosen once a process, at import.

The simulator has no warp shuffles, so they are added here as CUDA's guide defines them.
"""

import os
import runpy
import subprocess
import sys
import threading

WARP = 32


def simulate(script):
    """Run the file as __main__ in a new process, and fail if it does."""
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    done = subprocess.run(
        [sys.executable, __file__, script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _shuffle(source_lane):
    def shuffle(_module, _mask, value, operand):
        thread = threading.current_thread()
        warp, lane = divmod(thread.thread_id, WARP)
        warps = vars(thread._manager).setdefault("warps", {})
        if warp not in warps:
            warps.setdefault(warp, (threading.Barrier(WARP), [[None] * WARP, [None] * WARP]))
        barrier, slots = warps[warp]
        thread.turn = 1 - getattr(thread, "turn", 0)  # Two sets of slots save a second barrier.
        slots[thread.turn][lane] = value
        barrier.wait(timeout=60)
        source = source_lane(lane, operand)
        return slots[thread.turn][source] if 0 <= source < WARP else value

    return shuffle


def _is_alive(thread):
    """The simulator polls this in a busy loop, which starves the threads that it waits for."""
    if not thread.syncthreads_blocked:
        thread.join(0.001)
    return threading.Thread.is_alive(thread)


if __name__ == "__main__":
    from numba.cuda.simulator.kernel import BlockThread
    from numba.cuda.simulator.kernelapi import FakeCUDAModule

    FakeCUDAModule.shfl_up_sync = _shuffle(int.__sub__)
    FakeCUDAModule.shfl_down_sync = _shuffle(int.__add__)
    FakeCUDAModule.shfl_xor_sync = _shuffle(int.__xor__)
    BlockThread.is_alive = _is_alive
    runpy.run_path(sys.argv[1], run_name="__main__")
