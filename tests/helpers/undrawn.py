"""`nearslice` without the report of a run, which takes longer to draw than a test's run."""

import os
import sys

sys.path.insert(0, f"{os.environ['NEARSLICE_BUILD']}/share/nearslice")

from cli import main
from cli.reports import run_page

run_page.publish = lambda *_, **__: None
sys.exit(main.main())
