"""Training of rules and weights. This is the only package that imports torch."""
