"""Pretrained models from the Hugging Face hub, at pinned revisions."""

import logging
from dataclasses import dataclass
from pathlib import Path

from saliency_ros.errors import WeightsError, format_error

LOG = logging.getLogger("saliency_ros")


@dataclass(frozen=True)
class HubModel:
    """One revision of a hub repository, and the files that are needed from it."""

    repository: str
    revision: str
    files: tuple[str, ...] = ("config.json", "model.safetensors")

    def locate(self, model_directory: str = "") -> Path:
        """Return the directory that holds `files`, or raise WeightsError.

        With `model_directory`, that is `model_directory/OWNER/NAME` and the network is not used.
        Otherwise it is in the hub's cache, and files that the cache lacks are downloaded.
        """
        if not model_directory:
            paths = [self._download_file(name) for name in self.files]
            return paths[0].parent
        directory = Path(model_directory).expanduser() / self.repository
        if missing := [name for name in self.files if not (directory / name).is_file()]:
            raise WeightsError(
                f"{directory} lacks {', '.join(missing)}: run '{self._command} --out "
                f"{model_directory}' on a machine with network access"
            )
        return directory

    @property
    def _command(self) -> str:
        purposes = [name for name, models in MODELS_BY_PURPOSE.items() if self in models]
        return " ".join(["saliency download", *purposes[:1]])

    def _download_file(self, name: str) -> Path:
        import huggingface_hub as hub  # The import takes 0.3 s.

        cached = hub.try_to_load_from_cache(self.repository, name, revision=self.revision)
        if isinstance(cached, str):
            return Path(cached)
        try:
            # Without a network this fails at once, whereas the download retries for minutes.
            hub.get_hf_file_metadata(hub.hf_hub_url(self.repository, name, revision=self.revision))
            LOG.info("downloading %s of %s", name, self.repository)
            return Path(hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # The hub client's and its HTTP library's share no base class.
            raise WeightsError(
                f"cannot download {self.repository} ({format_error(error)}). Run '{self._command} "
                "--out DIRECTORY' on a machine with network access, copy DIRECTORY to this one, "
                "and set model_directory to it"
            ) from error


DINOV2 = HubModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
SIGLIP2 = HubModel(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    (*HubModel.files, "tokenizer.json"),
)
SAM2 = HubModel("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
DETR = HubModel("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")

MODELS_BY_PURPOSE = {
    "large": (DINOV2,),
    "recognition": (DINOV2, SIGLIP2),
    "labelling": (SAM2, DETR),
}
