"""Usage: python append.py FOLDER RECORDS. Prints the records a second that qp-capsule seals and stores."""

import asyncio
import sys
import time
from pathlib import Path

import qp_capsule as qp
from qp_capsule.storage import CapsuleStorage


def record(step: int) -> qp.Capsule:
    call = qp.ToolCall(tool="deploy", arguments={"replicas": 3}, success=True, duration_ms=12)
    return qp.Capsule(
        type=qp.CapsuleType.TOOL,
        trigger=qp.TriggerSection(source="bench", request=f"deploy service {step} to production"),
        context=qp.ContextSection(
            session_id="a1b2c3d4-e5f6-7890-abcd-ef1234567890",
            environment={"region": "west", "attempt": step},
        ),
        reasoning=qp.ReasoningSection(analysis="The checks passed, and the window is open.", confidence=0.9),
        execution=qp.ExecutionSection(tool_calls=[call]),
        outcome=qp.OutcomeSection(status="success", summary="deployed"),
    )


async def main(folder: Path, records: int) -> None:
    folder.mkdir()
    storage = CapsuleStorage(folder / "capsules.db")
    chain = qp.CapsuleChain(storage)
    seal = qp.Seal(key_path=folder / "key")
    await chain.seal_and_store(record(0), seal)
    began = time.perf_counter()
    # One at a time: with appends in flight it loses records.
    for step in range(1, records + 1):
        await chain.seal_and_store(record(step), seal)
    print(records / (time.perf_counter() - began))
    await storage.close()


asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
