"""Studies that fit many simulated data sets: recovery, power and calibration."""
