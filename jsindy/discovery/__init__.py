"""Front doors that choose the library, fit, judge and report, with nothing to tune."""
