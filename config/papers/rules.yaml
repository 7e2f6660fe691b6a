# The rule paper's detectors and sampling: 100 pixels a photo, 10% salient. See docs/papers.md.
/**:
  ros__parameters:
    format_version: 1
    model: rules
    weights: "shipped:paper.rules"
