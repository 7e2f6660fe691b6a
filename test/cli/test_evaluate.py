import json
from html.parser import HTMLParser

import cv2
import pytest

from saliency_ros.io.images import write_image
from saliency_ros.pipeline import Pipeline

MARKUP_NAME = "<img src=x onerror=alert(1)> & $x^$"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, draw_ball):
    """Four images of a ball, the last with an empty ground-truth mask, and two map directories."""
    directory = tmp_path_factory.mktemp("set")
    for name, x in ((MARKUP_NAME, 50), ("b", 70), ("c", 90), ("d", 110)):
        rgb, mask = draw_ball(x)
        write_image(directory / f"Imgs/{name}.png", rgb)
        write_image(directory / f"GT/{name}.png", mask // 255 * (name != "d"))
        write_image(directory / f"faint/{name}.png", mask // 5)
        write_image(directory / f"{MARKUP_NAME}/{name}.png", cv2.resize(mask, (320, 320)))
    return directory


@pytest.fixture
def run_evaluate(run_cli, dataset):
    def run(*argv):
        status, text, _ = run_cli("evaluate", dataset, "--json", "--device", "cpu", *argv)
        assert status == 0
        return {result["name"]: result for result in json.loads(text)["results"]}

    return run


def test_evaluate_with_base_maps_and_empty_scenes_reports_each(run_evaluate):
    rows = run_evaluate("--model", "ds,mdc", "--base-maps", "--empty-scenes", 2)
    assert {"ds", "mdc", *(f"ds/{name}" for name in Pipeline(model="ds").map_names)} <= set(rows)
    mdc = rows["mdc"]
    assert (mdc["photos"], mdc["mask_f"] > 0.9, mdc["mae"] < 0.1) == (3, True, True)
    assert mdc["empty_scenes"] == {
        "data set": {"scenes": 1, "with_region": 1},
        "blank wall": {"scenes": 1, "with_region": 0},
        "vignetted wall": {"scenes": 1, "with_region": 0},
    }
    assert mdc["false_region_share"] == pytest.approx(1 / 3)


def test_evaluate_on_low_contrast_map_scales_map_but_not_mask(run_evaluate, dataset):
    (scaled,) = run_evaluate("--maps", dataset / "faint").values()
    (unscaled,) = run_evaluate("--maps", dataset / "faint", "--unscaled").values()
    assert (scaled["mae"], scaled["max_f"], scaled["mask_f"]) == (0, pytest.approx(1), 0)
    assert unscaled["mae"] == pytest.approx(0.8 * 1517 / (120 * 160), rel=0.01)
    (low_threshold,) = run_evaluate("--maps", dataset / "faint", "--threshold", 0.1).values()
    assert low_threshold["mask_f"] == pytest.approx(1)


def test_evaluate_with_stride_and_curves_subsamples_and_prints_curves(run_evaluate, dataset):
    (row,) = run_evaluate(
        "--maps", dataset / "faint", "--stride", 2, "--curves", "--unscaled"
    ).values()
    assert row["photos"] == 2
    assert row["curves"]["recall"] == [1] * 52 + [0] * 204


def test_evaluate_with_missing_maps_names_them(run_cli, dataset, tmp_path, draw_ball):
    write_image(tmp_path / "b.png", draw_ball()[1])
    status, _, errors = run_cli("evaluate", dataset, "--maps", tmp_path)
    assert status == 2
    assert f"has no map for {MARKUP_NAME}, c, d" in errors


def test_report_with_markup_in_names_is_escaped_and_self_contained(run_cli, dataset, tmp_path):
    argv = ["evaluate", dataset, "--maps", dataset / MARKUP_NAME, "--model", "mdc"]
    argv += ["--empty-scenes", 1, "--report", tmp_path / "report.html"]
    status, table, _ = run_cli(*argv)
    assert status == 0
    assert [line.split()[0] for line in table.splitlines()[:2]] == ["method", "mdc"]
    attributes, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, items: attributes.extend(items)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    links = [value for name, value in attributes if name in ("src", "href", "onerror")]
    assert all(link.startswith("data:image/") for link in links)
    assert len(links) == 3 + 2 * 3 * 4  # The plots, and four views per image and method.
    assert f"{dataset / MARKUP_NAME}/" in texts
    assert "pass --force" in run_cli(*argv)[2]
