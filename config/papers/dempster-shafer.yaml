# The Dempster-Shafer paper's fusion of nine detectors. See docs/papers.md.
/**:
  ros__parameters:
    format_version: 1
    model: ds
    detectors: [dsr, gs, hs, mr, ms, sf, sst, xl, wctr]
