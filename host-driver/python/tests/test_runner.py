"""`AppRunner`, on our applications and on Riallto's."""

import html
import json

import numpy as np
import pytest
from PIL import Image

import bennu
from bennu import kernels, templates
from support import from_riallto

PHOTO = np.random.default_rng(1).integers(0, 256, (8, 128, 4), np.uint8)


def luma(photo):
    return (photo[..., :3].astype(np.int32) @ [9798, 19235, 3736] + (1 << 14)) >> 15


@pytest.fixture
def xclbin(tmp_path):
    def cut(graph, rows):
        return graph.call(kernels.threshold, graph.call(kernels.rgba_to_grey, rows), level=100)

    return templates.pipeline("cut", PHOTO.shape, cut).build().save(tmp_path)[0]


def test_the_files_beside_an_xclbin_are_found(xclbin):
    app = bennu.AppRunner(str(xclbin))
    assert app.parameters == {"threshold.high": 255, "threshold.level": 100, "threshold.mode": 0}
    assert np.array_equal(app(PHOTO), 255 * (luma(PHOTO) > 100))
    assert app.statistics.cycles > 0


def test_parameters_are_set_for_one_call_or_for_all(xclbin):
    app = bennu.AppRunner(xclbin)
    assert np.array_equal(app(PHOTO, level=30, high=np.uint8(7)), 7 * (luma(PHOTO) > 30))
    assert app.parameters["level"] == 100
    app.parameters["level"] = 60
    app.threshold.high.value = 9
    assert np.array_equal(app(PHOTO), 9 * (luma(PHOTO) > 60))
    app.threshold.high = 11
    assert app(PHOTO).max() == 11


def test_a_riallto_program_runs_as_it_is(xclbin):
    app = bennu.AppRunner(xclbin)
    source, result = app.allocate(shape=PHOTO.shape, dtype=np.uint8), app.allocate((8, 128))
    source[:] = PHOTO
    source.sync_to_npu()
    app.call(source, result)
    result.sync_from_npu()
    assert np.array_equal(result, 255 * (luma(PHOTO) > 100))


def test_mistakes_are_named(xclbin):
    app = bennu.AppRunner(xclbin)
    for call, phrase in [
        (lambda: app(PHOTO, lvl=1), "there are threshold.high, threshold.level"),
        (lambda: app(PHOTO, level=1 << 40), "32 bits"),
        (lambda: app(PHOTO, PHOTO), "reads 1 arrays, not 2"),
        (lambda: app(PHOTO[..., :3]), "has 3072 bytes, but the control code needs 4096"),
        (lambda: bennu.AppRunner(xclbin.with_suffix(".seq")), "cut.seq: "),
        (lambda: bennu.AppRunner(xclbin, handoff=xclbin.with_suffix(".svg")), "cut.svg: "),
        (lambda: bennu.AppRunner(xclbin.read_bytes()), "needs its fw_sequence"),
    ]:
        with pytest.raises(bennu.InputError, match=phrase):
            call()
    with pytest.raises(AttributeError, match="threshold.level"):
        app.treshold.level.value = 1
    with pytest.raises(bennu.BennuError, match="profile=True"):
        app.profile()
    xclbin.with_suffix(".seq").unlink()
    with pytest.raises(FileNotFoundError, match="cut.seq"):
        bennu.AppRunner(xclbin)


def test_a_profile_is_drawn_in_a_frame_of_its_own(xclbin):
    app = bennu.AppRunner(xclbin, device=bennu.Device(profile=True, check=True))
    app(PHOTO)
    profile = app.profile()
    assert (profile.cycles, app.statistics.findings) == (app.statistics.cycles, ())
    assert profile.bottleneck and json.loads(profile.to_trace())
    frame = profile._repr_html_()
    assert frame.count("<") == 2 and html.escape(profile.to_html()) in frame


def test_rialltos_edge_detector_finds_the_edges_of_a_photograph(tmp_path):
    stem = "npu/lib/applications/binaries/edge_detect_720p"
    files = [from_riallto(f"{stem}.{it}", tmp_path) for it in ["xclbin", "seq", "json"]]
    toucan = Image.open(from_riallto("notebooks/images/jpg/toucan.jpg", tmp_path))
    app, photo = bennu.AppRunner(files[0]), toucan.convert("RGBA").resize((1280, 720))
    grey = luma(np.asarray(photo))
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    for level in [40, 10]:
        # Its cores read their parameters before they wait for a frame.
        edges = [app(photo) for _ in range(2)][-1]
        expected = 255 * (around - 4 * grey[1:-1, 1:-1] > level)
        # Its filter takes another left neighbour at the start of each 32 pixels.
        inner = np.arange(1, 1279) % 32 > 0
        assert expected.any() and np.array_equal(edges[1:-1, 1:-1, 0][:, inner], expected[:, inner])
        app.threshold_0.thresholdValue.value = 10
