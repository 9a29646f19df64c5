import asyncio
import inspect
import threading

from crag_assets import AsyncMemory, Memory


def test_it_has_every_method_with_the_same_arguments():
    for name in ["__init__", *(name for name in vars(Memory) if not name.startswith("_"))]:
        assert inspect.signature(getattr(AsyncMemory, name)) == inspect.signature(getattr(Memory, name))
        assert inspect.iscoroutinefunction(getattr(AsyncMemory, name)) == (name != "__init__")


def test_the_loop_runs_while_a_call_waits_for_its_model(tmp_path, server):
    asked, released = threading.Event(), threading.Event()
    server.answer = lambda _: asked.set() or f"[loop]<{'ran' if released.wait(20) else 'stood'}>"

    async def agent():
        async with AsyncMemory(tmp_path, server.model(), embedding=server.embedding()) as memory:
            adding = asyncio.create_task(memory.add("plum", user="u"))
            while not asked.is_set():
                await asyncio.sleep(0.01)
            released.set()
            return await adding, await memory.search("plum", user="u")

    key, (found,) = asyncio.run(agent())
    assert (found.id, found.attributes) == (key, {"loop": "ran"})
