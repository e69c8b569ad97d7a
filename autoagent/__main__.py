import os
import sys

if __name__ == "__main__":
    # `python -m` puts the current folder first, where a run may have left a `yaml.py` of its own.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]
    from autoagent.cli.main import main

    main()
