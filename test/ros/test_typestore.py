import pytest

from saliency_ros.ros.typestore import load_typestore, make_message

# Bags outlive releases: a change of any field needs a new VERSION and a new entry here.
HASHES = {
    1: {
        "SalientRegionArray": "8034b6d7790f0f95",
        "RegionCropArray": "618144531d709162",
    },
}


@pytest.mark.parametrize("name", HASHES[1])
def test_message_type_hash_matches_its_version(name):
    typename = f"saliency_ros/msg/{name}"
    version = make_message(typename).VERSION
    assert load_typestore().hash_rihs01(typename).startswith("RIHS01_" + HASHES[version][name])
    assert f"VERSION={version}" in load_typestore().generate_msgdef(typename, ros_version=2)[0]
