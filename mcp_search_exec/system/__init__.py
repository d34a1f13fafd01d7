"""What differs between operating systems. `posix.py` and `windows.py` define the same names.

Every worker imports this, so both import little. Confinement has its own file for each system, in
`processes/confinement/`.
"""

import sys

if sys.platform == "win32":
    from .windows import *  # noqa: F403
else:
    from .posix import *  # noqa: F403
