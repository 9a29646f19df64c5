from tests.support.films import items, linker

__all__ = ["items", "linker"]
