"""No benchmark reads the developer's own settings file, here or in a process that it starts."""

import os

os.environ["AUTOAGENT_SETTINGS"] = os.devnull
