"""A GRPO step on two cores, with and without another program that keeps one of them busy."""

import os
import subprocess
import sys
import tempfile

import race

from hopperline.data.parallel import share_cores

AT_MOST = 2.5


def main() -> None:
    two = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, two)
    share_cores()  # as the command line does, before torch is imported
    from training import Setup, StepTimer, grpo_trainer

    with tempfile.TemporaryDirectory() as folder:
        step = StepTimer(grpo_trainer(Setup(folder), "sdpa", prompt_tokens=128, new_tokens=48))

        def beside_another() -> float:
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
                os.sched_setaffinity(other.pid, two[:1])
                try:
                    return step()
                finally:
                    other.kill()

        step()
        result = race.run(race.Race(ours=step, baseline=beside_another, rounds=3))
    print(
        f"busy core {result['ratio']:.2f}x as long ({result['low']:.2f} to {result['high']:.2f}), of at most {AT_MOST}x"
    )
    print(result["seconds"])


if __name__ == "__main__":
    main()
