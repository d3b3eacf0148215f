"""Run the detector over one robot or many, and follow their incidents."""
