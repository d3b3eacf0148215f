"""Build the default method around its forecast, from held-out data. It needs no torch."""
