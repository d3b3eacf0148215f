"""The forecasts that a detector can be built on."""
