"""The `whyrec` process. Most commands take less time than starting Python's libraries, so it trims that."""

import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _WithoutPandas:
    """Where pandas is installed, Arrow imports it only to see that a list is no Series."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def run() -> None:
    # Imports make many objects and no garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, _WithoutPandas())
    from whyrec.cli.main import main

    try:
        main(sys.argv[1:])
    finally:
        gc.freeze()  # spares the exit a last collection


if __name__ == "__main__":
    run()
