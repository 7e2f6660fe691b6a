"""The table of models. It names their loaders, so that importing it loads no kernels."""

from pathlib import Path
from pkgutil import iter_modules

DETECTORS = tuple(
    sorted(module.name for module in iter_modules([str(Path(__file__).parents[1] / "detectors")]))
)
"""Every file in detectors/ is one."""
MULTILEVEL_MODELS = ("multilevel", "multilevel-large")

LOADERS = {
    "objects": "segmentation.model:load_objects",
    **dict.fromkeys(MULTILEVEL_MODELS, "fusion.multilevel.model:load_multilevel"),
    "ds": "fusion.loaders:load_ds",
    "rules": "fusion.loaders:load_rules",
    "pixelwise": "fusion.loaders:load_pixelwise",
    **dict.fromkeys(DETECTORS, "fusion.loaders:load_detector"),
    "fcn": "fusion.loaders:load_fcn",
    "things": "segmentation.model:load_detector",
    "height": "segmentation.model:load_detector",
}
"""Each model's loader, `load(settings, backend)`, as "module:function" within `saliency_ros`."""
