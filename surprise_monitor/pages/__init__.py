"""The report, the health page and the dashboard, on one set of charts."""
