"""One step of the detector, written once, and the engines that run it."""
