import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest

from saliency_ros.core.camera import Camera
from saliency_ros.errors import InputError
from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.coco_annotations import (
    CocoImage,
    iter_mask_annotations,
    iter_polygon_annotations,
)
from saliency_ros.offline.datasets.instance_dataset import find_frames, read_manifest
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples
from saliency_ros.offline.datasets.writer import DatasetWriter, stage_dataset

RGB = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
IDS = np.zeros((30, 40), np.uint8)
IDS[:5], IDS[10:20, 5:15], IDS[10:25, 15:30] = 255, 1, 2
CAMERA = Camera(40, 30, 50.0, 50.0, 19.5, 14.5, (0.1, 0.0))
SQUARE = [[2, 20, 8, 20, 8, 28, 2, 28]]
CORRECTED = np.zeros_like(IDS)
CORRECTED[20:28, 2:8] = 1
COLUMN = {"size": [30, 40], "counts": [60, 30, 1110]}


@pytest.fixture
def dataset_dir(tmp_path):
    writer = DatasetWriter(tmp_path)
    depth_m = np.full(IDS.shape, 1.25, np.float32)
    depth_m[0, :4] = np.nan, np.inf, -np.inf, 70
    writer.add_frame("a (1)", RGB, IDS, depth=depth_m, camera=CAMERA, ground=IDS == 0)
    writer.add_frame("b", RGB, IDS * 0, camera=CAMERA)
    writer.finalise(inputs=["drive.mcap"])
    return tmp_path


def make_coco(*annotations, name="a (1).png", size=(30, 40)):
    return {
        "images": [{"id": 0, "file_name": name, "height": size[0], "width": size[1]}],
        "categories": [{"id": 0, "name": "mug"}, {"id": 1, "name": "not scored"}],
        "annotations": [{"image_id": 0, "category_id": 0, **fields} for fields in annotations],
    }


def apply_correction(dataset_dir, document, file="result.json"):
    (dataset_dir / file).parent.mkdir(parents=True, exist_ok=True)
    (dataset_dir / file).write_text(json.dumps(document))
    return find_frames(dataset_dir)[0].read_objects()


def test_dataset_writer_output_round_trips(dataset_dir):
    first, second = find_frames(dataset_dir)
    assert (first.name, first.read_camera(), second.read_depth()) == ("a (1)", CAMERA, None)
    assert np.array_equal(first.read_rgb(), RGB)
    assert np.array_equal(first.read_objects(), IDS)
    assert np.array_equal(first.read_ground() > 0, IDS == 0)
    assert first.read_depth()[0, :5].tolist() == [0, 0, 0, 0, 1250]
    manifest = read_manifest(dataset_dir)
    assert (manifest["version"], manifest["labels"]) == (1, "model-labelled")
    assert manifest["inputs"] == ["drive.mcap"]
    _, mask, void = find_mask_samples(dataset_dir)[0].load_with_void()
    assert np.array_equal(mask > 0, np.isin(IDS, (1, 2)))
    assert np.array_equal(void, IDS == 255)


def test_stage_dataset_with_force_replaces_only_uncorrected_dataset(dataset_dir):
    def write_dataset(force):
        with stage_dataset(dataset_dir, force=force) as staging:
            writer = DatasetWriter(staging)
            writer.add_frame("a (1)", RGB, IDS)
            writer.finalise()

    with pytest.raises(InputError, match="--force"):
        write_dataset(force=False)
    (dataset_dir / "images/notes.txt").write_text("user data")
    write_dataset(force=True)
    (frame,) = find_frames(dataset_dir)
    assert (frame.name, frame.read_camera()) == ("a (1)", None)
    assert (dataset_dir / "images/notes.txt").exists()
    apply_correction(dataset_dir, make_coco())
    with pytest.raises(InputError, match=r"result\.json has corrections"):
        write_dataset(force=True)
    (dataset_dir / "result.json").unlink()
    write_image(dataset_dir / "objects/a (1).png", CORRECTED)
    with pytest.raises(InputError, match=r"\.png has corrections"):
        write_dataset(force=True)


def test_dataset_writer_stores_per_frame_cameras_and_rejects_invalid_names(tmp_path):
    writer = DatasetWriter(tmp_path)
    cameras = [CAMERA, None, Camera(40, 30, 9, 9, 5, 4, (), True)]
    for name, camera in zip("abc", cameras, strict=True):
        writer.add_frame(name, RGB, IDS, camera=camera)
    for name in ("a", "../d", ""):
        with pytest.raises(InputError, match="already used, or is not a plain file name"):
            writer.add_frame(name, RGB, IDS)
    writer.finalise()
    assert [frame.read_camera() for frame in find_frames(tmp_path)] == cameras


@pytest.mark.parametrize("editor", ["cvat", "label-studio"])
def test_find_frames_reads_labels_from_either_coco_file_alone(dataset_dir, editor):
    shutil.rmtree(dataset_dir / "objects")
    for path in dataset_dir.glob("coco-*"):
        if editor not in path.name:
            path.unlink()
    first, second = find_frames(dataset_dir)
    assert np.array_equal(first.read_objects(), IDS)
    assert not second.read_objects().any()


def test_find_frames_prefers_edited_labels(dataset_dir):
    write_image(dataset_dir / "objects/a (1).png", CORRECTED * 9)
    assert np.array_equal(find_frames(dataset_dir)[0].read_objects(), CORRECTED * 9)
    edited = apply_correction(
        dataset_dir, make_coco({"segmentation": SQUARE}), "coco-for-cvat.json"
    )
    assert np.array_equal(edited, CORRECTED)


@pytest.mark.parametrize(
    "name",
    [
        "images/a (1).png",
        "images\\0f3a9c1e-a_1.png",
        "../../media/upload/3/0f3a9c1e-a_1.png",
        "images/77aa00bb__0f3a9c1e-a_1.png",
        "/data/local-files/?d=set/images/a%20%281%29.png",
        "/data/local-files/?d=a%20%281%29.png",
        "a (1).jpg",
        "a-1-_png.rf.0123456789abcdef0123456789abcdef.jpg",
    ],
)
def test_find_frames_matches_file_names_rewritten_by_editors(dataset_dir, name):
    assert np.array_equal(
        apply_correction(dataset_dir, make_coco({"segmentation": SQUARE}, name=name)), CORRECTED
    )
    assert find_frames(dataset_dir)[0].read_depth() is not None


def test_find_mask_samples_reads_cvat_archive_zipped_or_unpacked(dataset_dir):
    with zipfile.ZipFile(dataset_dir / "job.zip", "w") as archive:
        document = json.dumps(make_coco({"segmentation": SQUARE}))
        archive.writestr("annotations/instances_default.json", document)
        archive.write(dataset_dir / "images/a (1).png", "images/default/a (1).png")
    for _ in range(2):
        samples = find_mask_samples(dataset_dir)
        assert [sample.name for sample in samples] == ["a (1)", "b"]
        assert np.array_equal(samples[0].frame.read_objects(), CORRECTED)
        shutil.unpack_archive(dataset_dir / "job.zip", dataset_dir)


def test_find_mask_samples_separates_same_name_in_two_cvat_subsets(tmp_path):
    (tmp_path / "annotations").mkdir()
    for subset, annotations in (("train", [{"segmentation": SQUARE}]), ("val", [])):
        write_image(tmp_path / f"images/{subset}/a (1).png", RGB)
        document = json.dumps(make_coco(*annotations))
        (tmp_path / f"annotations/instances_{subset}.json").write_text(document)
    areas = {
        sample.name: np.count_nonzero(sample.load()[1]) for sample in find_mask_samples(tmp_path)
    }
    assert areas == {"train/a (1)": 48, "val/a (1)": 0}


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"iscrowd": 0}, 1),
        ({"iscrowd": 1}, 255),
        ({"ignore": 1}, 255),
        ({"iscrowd": 1, "attributes": {"occluded": False}}, 1),
        ({"iscrowd": 1, "attributes": {"occluded": False}, "category_id": 1}, 255),
    ],
)
def test_coco_crowd_is_void_except_in_cvat_export(dataset_dir, fields, value):
    expected = np.zeros_like(IDS)
    expected[:, 2] = value
    assert np.array_equal(
        apply_correction(dataset_dir, make_coco({"segmentation": COLUMN, **fields})), expected
    )


def test_coco_overlaps_favour_smaller_object_and_bare_box_is_void(dataset_dir):
    enclosing = {"segmentation": [[0, 15, 12, 15, 12, 30, 0, 30]]}
    void = {"segmentation": [[0, 0, 20, 0, 20, 30, 0, 30]], "category_id": 1}
    triangle = {"segmentation": [[25, 20, 35, 20, 25, 30]]}
    boxes = [{"segmentation": [], "bbox": box} for box in ([25, 20, 10, 10], [30, 0, 5, 5])]
    ids = apply_correction(
        dataset_dir, make_coco({"segmentation": SQUARE}, enclosing, void, triangle, *boxes)
    )
    assert [ids[22, 4], ids[16, 4], ids[5, 4], ids[21, 26]] == [1, 2, 255, 3]
    assert [ids[29, 34], ids[2, 32]] == [0, 255]


@pytest.mark.parametrize("has_id_images", [True, False])
def test_image_without_annotations_keeps_its_labels_and_is_named(
    dataset_dir, caplog, has_id_images
):
    if not has_id_images:
        shutil.rmtree(dataset_dir / "objects")
    assert np.array_equal(apply_correction(dataset_dir, make_coco(size=(None, None))), IDS)
    assert "result.json has no annotations for a (1)" in caplog.text


@pytest.mark.parametrize(
    "fields",
    [
        {"segmentation": SQUARE[0]},
        {"segmentation": np.reshape(SQUARE, (4, 2)).tolist()},
        {"segmentation": [list(map(str, SQUARE[0]))], "iscrowd": "0", "image_id": "0"},
    ],
)
def test_coco_with_flat_polygon_or_quoted_numbers_gives_same_labels(dataset_dir, fields):
    document = make_coco(fields, size=("30", "40.0"))
    assert np.array_equal(apply_correction(dataset_dir, document), CORRECTED)


@pytest.mark.parametrize("file", ["job/result.json", "job/annotations/instances_default.json"])
def test_find_frames_reads_export_in_subdirectory(dataset_dir, file):
    document = make_coco({"segmentation": SQUARE})
    assert np.array_equal(apply_correction(dataset_dir, document, file), CORRECTED)


@pytest.mark.parametrize("subdirectory", ["", "export"])
def test_find_mask_samples_reads_roboflow_export_without_images_directory(tmp_path, subdirectory):
    name = "a_jpg.rf.0123456789abcdef0123456789abcdef"
    for split, annotations in (("train", [{"segmentation": SQUARE}]), ("valid", [])):
        write_image(tmp_path / subdirectory / split / f"{name}.jpg", RGB)
        document = json.dumps(make_coco(*annotations, name=f"{name}.jpg"))
        (tmp_path / subdirectory / split / "_annotations.coco.json").write_text(document)
    samples = find_mask_samples(tmp_path)
    assert [np.count_nonzero(sample.load()[1]) for sample in samples] == [48, 0]


def test_labels_that_are_not_used_are_named(dataset_dir, caplog):
    write_image(dataset_dir / "objects/a (1).png", IDS // 2)
    (dataset_dir / "annotations.xml").write_text("<annotations/>")
    apply_correction(dataset_dir, make_coco({"segmentation": SQUARE}))
    assert "result.json overrides the edits in objects/ of a (1)" in caplog.text
    assert f"no labels are read from {dataset_dir}/annotations.xml;" in caplog.text
    shutil.copytree(dataset_dir / "ground", dataset_dir / "masks")
    (dataset_dir / "images/b.png").unlink()
    find_mask_samples(dataset_dir)
    assert "masks; remove it to use" in caplog.text


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (make_coco(name="c.png"), "does not have: c.png"),
        (make_coco({"segmentation": SQUARE}, size=(60, 80)), "is 80×60, but its image is 40×30"),
        (make_coco({"bbox": [1, 1, 5, 5]}), "only boxes"),
        (make_coco({"segmentation": SQUARE, "image_id": 4}), "image 4, but does not list it"),
        (make_coco({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}), "far outside"),
        (make_coco({"segmentation": [[0, 0, 9, 0, 5]]}), "invalid annotation"),
        (make_coco({"segmentation": COLUMN | {"counts": [60, 3000]}}), "do not sum to"),
        (make_coco({"segmentation": COLUMN | {"counts": "55"}}), "do not sum to"),
        (make_coco({"segmentation": COLUMN | {"counts": "5ooo1"}}), "invalid annotation"),
        (make_coco({"segmentation": COLUMN | {"size": [9, 9]}}), "has the size"),
        (make_coco({"segmentation": [[0.1, 0.1, 0.9, 0.1, 0.5, 0.5]]}), "not pixels"),
        (make_coco(*[{"segmentation": SQUARE}] * 255), "limit of 254"),
        ({"images": [{"id": 1}], "annotations": []}, "'file_name' is missing"),
        ([{"data": {}, "annotations": []}], "export as COCO"),
    ],
)
def test_invalid_coco_file_raises_error_with_name_and_cause(dataset_dir, document, cause):
    with pytest.raises(InputError, match=rf"result\.json.*{cause}"):
        apply_correction(dataset_dir, document)


def test_find_frames_rejects_conflicting_exports(dataset_dir):
    apply_correction(dataset_dir, make_coco())
    with pytest.raises(InputError, match="both label a"):
        apply_correction(dataset_dir, make_coco({"segmentation": SQUARE}), "second.json")


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("result.json", '{"images": [', "not valid JSON"),
        ("job.zip", "PK", "cannot read"),
        ("dataset.json", '{"format": "saliency_ros data set", "version": 2}', "version 2"),
        ("camera.json", '{"width": 40, "height": 30}', "must give"),
        ("camera.json", json.dumps(vars(CAMERA) | {"fx": 0}), "not calibrated"),
    ],
)
def test_invalid_dataset_file_raises_error_with_name_and_cause(dataset_dir, file, text, cause):
    (dataset_dir / file).write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        find_frames(dataset_dir)[0].read_camera()
    assert file in str(raised.value)


def test_missing_labels_and_8_bit_depth_raise_error_naming_frame(dataset_dir):
    write_image(dataset_dir / "depth/b.png", IDS)
    with pytest.raises(InputError, match=r"b\.png is not a 16-bit"):
        find_frames(dataset_dir)[1].read_depth()
    (dataset_dir / "objects/b.png").unlink()
    with pytest.raises(InputError, match=r"has no labels for b$"):
        find_frames(dataset_dir)
    assert len(find_frames(dataset_dir, labelled=False)) == 2


def test_coco_round_trip_is_exact_for_rle_and_within_one_pixel_for_polygons():
    rng = np.random.default_rng(0)
    for _ in range(20):
        noise = cv2.resize(rng.random((6, 8)), (160, 120), interpolation=cv2.INTER_CUBIC)
        ids = np.array([0, 1, 2, 255], np.uint8)[np.digitize(noise, [0.4, 0.6, 0.8])]
        from_masks, from_polygons = (
            CocoImage("", ids.shape, list(annotate(ids)), frozenset("2")).rasterise(ids.shape)
            for annotate in (iter_mask_annotations, iter_polygon_annotations)
        )
        assert np.array_equal(from_masks, ids)
        kernel = np.ones((3, 3), np.uint8)
        inside = cv2.erode(ids, kernel) == cv2.dilate(ids, kernel)
        assert np.array_equal(from_polygons[inside], ids[inside])
        assert np.mean(from_polygons == ids) > 0.95


@pytest.mark.parametrize("editor", ["cvat", "label-studio"])
def test_fuzzed_coco_file_parses_or_raises_input_error(dataset_dir, run_fuzzer, editor):
    def parse_export(content):
        (dataset_dir / "result.json").write_bytes(content)
        for frame in find_frames(dataset_dir):
            assert frame.read_objects().shape == IDS.shape

    sample = (dataset_dir / f"coco-for-{editor}.json").read_bytes()
    assert run_fuzzer(parse_export, sample, InputError, 200, focus=len(sample)) == {
        "parsed",
        "rejected",
    }
