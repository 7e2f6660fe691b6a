"""Makes a training set from recordings, for `saliency label`."""
