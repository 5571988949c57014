"""panel serve dashboards/monitor.py --address 127.0.0.1 --args STORE..."""

import sys

from oceanfront_xr.dashboard import panel_app

panel_app(sys.argv[1:]).servable(title="Ocean fronts")
