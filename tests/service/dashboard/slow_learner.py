"""The service, except that its models do not finish learning while a given file exists.

python -m tests.service.dashboard.slow_learner FILE [the service's options]
"""

import asyncio
import sys
from pathlib import Path

from service.cli import main
from service.store import Store


def hold_learning(flag):
    learn = Store.learn

    async def learn_later(*arguments):
        while flag.exists():
            await asyncio.sleep(0.1)
        return await learn(*arguments)

    Store.learn = learn_later


if __name__ == "__main__":
    hold_learning(Path(sys.argv.pop(1)))
    main()
