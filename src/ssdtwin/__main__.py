import gc
import os

from ssdtwin.common.environment import own_variables


def main() -> None:
    # Importing makes many objects and no garbage. Searching them, now and at exit, is a fifth of a short command.
    gc.set_threshold(100_000)
    os.environ.update(own_variables())
    from ssdtwin.cli.main import main as run_program

    try:
        run_program()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
