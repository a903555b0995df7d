"""From scores to class probabilities: how labels were chosen, class priors and calibration."""
