"""Plays Wordle with OpenEnv's own client, a game for each secret and all at once: `openenv_player.py URL SECRET...`."""

import asyncio
import json
import sys

from openenv import GenericEnvClient


async def play(url, secret, everyone):
    async with GenericEnvClient(base_url=url) as game:
        await game.reset(seed=1, secret=secret)
        await everyone.wait()
        miss, state = await game.step({"message": "[tiger]"}), await game.state()
        win = await game.step({"message": f"[{secret}]"})
    return miss.observation["marks"], miss.done, state["step_count"], win.reward, win.done


async def main(url, *secrets):
    everyone = asyncio.Barrier(len(secrets))
    print(json.dumps(await asyncio.gather(*(play(url, secret, everyone) for secret in secrets))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
