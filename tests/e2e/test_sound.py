"""Sound files as the input of a model that takes a waveform."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc
from e2e.models import FLOAT, build
from e2e.server import Server
from e2e.sounds import recording
from e2e.text_models import listener_files, write_folder
from onnx import TensorProto, helper
from support import CORPUS, MEDIA, needs_shared, tern

pytestmark = pytest.mark.sanitized

RATE = {"model.json": {"sample-rate": 8000}}
# Two and a half windows, whose peaks are these.
PEAKS = np.array([[0.5, 0.25], [0.125, 0.0625], [0.25, 0.75]])
SAMPLES = np.concatenate([np.tile(peaks * [1, -1], 500) for peaks in PEAKS])[:2500]


def save(samples=SAMPLES, rate=8000, kind="WAV"):
    return recording(samples, rate, kind)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("listeners")
    extractor = {"feature_size": 1, "sampling_rate": 8000, "do_normalize": True}
    write_folder(root / "windows", listener_files((1000,)) | RATE)
    write_folder(root / "column", listener_files(("n", 1000, 1)) | RATE)
    write_folder(root / "whole", listener_files((1, "t")) | RATE)
    write_folder(root / "unstated", listener_files((1, "t")))
    hub = listener_files(("n", "t"), "input_values") | {"preprocessor_config.json": extractor}
    write_folder(root / "hub", hub)
    return root


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, "--max-audio-seconds", "60") as running:
        yield running


def predict(server, model, body, query="", headers=None):
    status, reply = server.post(f"/v1/models/{model}:predict{query}", body, headers)
    assert status == 200, reply
    return reply["predictions"]


def test_each_window_gives_a_row(server):
    for model in ("windows", "column"):
        assert predict(server, model, save()) == PEAKS.tolist()
    assert len(predict(server, "windows", save(np.zeros(40001), kind="FLAC"))) == 41
    assert predict(server, "whole", save()) == [PEAKS.max(0).tolist()]


def test_labels_are_for_the_whole_recording(server):
    [classes] = predict(server, "windows", save(), "?top=2")
    want = dict(zip(["high", "low"], np.average(PEAKS, 0, [2, 2, 1]), strict=True))
    assert {each["label"]: each["score"] for each in classes} == pytest.approx(want)


def test_strings_outlast_their_window_and_are_no_scores(serve, tmp_path):
    nodes = [
        helper.make_node("ArgMax", ["x"], ["loudest"], axis=1),
        helper.make_node("Cast", ["loudest"], ["y"], to=TensorProto.STRING),
    ]
    model = build(nodes, {"x": (FLOAT, (1, 1000))}, {"y": (TensorProto.STRING, (1, 1))})
    write_folder(tmp_path / "places", {"model.onnx": model} | RATE)
    server = serve(tmp_path)
    clicks = np.zeros(3000)
    clicks[[7, 1123, 2999]] = 0.5
    assert predict(server, "places", save(clicks)) == [["7"], ["123"], ["999"]]
    assert server.post("/v1/models/places:predict?top=1", save(clicks))[0] == 400


def test_other_rates_and_channels(server):
    tone = 0.5 * np.sin(np.arange(44100) * 2 * np.pi * 110 / 44100)
    rows = predict(server, "windows", save(np.stack([tone, 0 * tone], 1), 44100))
    np.testing.assert_allclose(rows, np.full((8, 2), 0.25), atol=0.01)


def test_normalising_as_the_preprocessor_says(server):
    normal = (SAMPLES - SAMPLES.mean()) / SAMPLES.std()
    np.testing.assert_allclose(
        predict(server, "hub", save()), [[normal.max(), -normal.min()]], 1e-5
    )


def test_in_every_way_that_photos_come(server):
    want = PEAKS.tolist()
    assert server.predict("windows", [{"b64": base64.b64encode(save()).decode()}]) == want
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert predict(server, "windows", head + save() + b"\r\n--b--\r\n", "", headers) == want
    _, reply = server.post("/v1/vision/custom/windows", head + b"\r\n--b--\r\n", headers)
    assert "takes sound, not photos" in reply["error"]
    file = tritonclient.grpc.InferInput("x", [1], "BYTES")
    file.set_data_from_numpy(np.array([save()], object))
    with tritonclient.grpc.InferenceServerClient(server.grpc_address) as client:
        assert client.infer("windows", [file]).as_numpy("y").tolist() == want
    assert server.predict("whole", [[0.5, -1]]) == [[0.5, 1]]


REFUSED = {
    "empty": ("windows", b"", 400),
    "cut off": ("windows", save()[:-100], 400),
    "WebM": ("windows", b"\x1a\x45\xdf\xa3" + bytes(50), 400),
    "AAC": ("windows", b"\0\0\0\x18ftypM4A " + bytes(50), 400),
    "no format": ("windows", b"some words", 400),
    "max-audio-seconds": ("windows", save(np.zeros(61 * 8000), kind="FLAC"), 413),
    '{"sample-rate": 16000}': ("unstated", save(), 400),
}


@pytest.mark.parametrize("words", REFUSED)
def test_refusals(server, words):
    model, body, code = REFUSED[words]
    status, reply = server.post(f"/v1/models/{model}:predict", body)
    assert status == code
    assert words in reply["error"]


def test_hours_without_a_stated_length_are_refused_before_they_take_memory(serve, folder):
    flac = bytearray(save(np.zeros(3601 * 1000, "int16"), 1000, "FLAC"))
    flac[22:26] = bytes(4)  # The number of samples, which a stream leaves out.
    server = serve(folder, "--max-body-bytes=1M", "--max-inflight-bytes=8M")
    assert "max-audio-seconds" in server.post("/v1/models/windows:predict", bytes(flac))[1]["error"]


def test_libraries_load_on_first_use_and_a_missing_one_is_named(serve, folder, tmp_path):
    (tmp_path / "libspeexdsp.so.1").touch()
    server = serve(folder, env={"LD_LIBRARY_PATH": str(tmp_path)})
    maps = Path(f"/proc/{server.process.pid}/maps")
    assert "libsndfile" not in maps.read_text()
    assert predict(server, "windows", save()) == PEAKS.tolist()
    assert "libsndfile" in maps.read_text()
    reply = server.post("/v1/models/windows:predict", save(rate=16000))[1]
    assert "needs the package libspeexdsp1" in reply["error"]


def test_on_the_command_line(folder, tmp_path):
    (tmp_path / "a.wav").write_bytes(save())
    shown = tern("run", folder / "windows", "a.wav", "--json", cwd=tmp_path).stdout
    assert json.loads(shown)["predictions"][0][0]["label"] == "high"
    assert np.load(tmp_path / "output_0.npy").tolist() == PEAKS.tolist()
    assert "sample-rate" in tern("run", folder / "unstated", "a.wav", cwd=tmp_path).stderr


def test_an_mp3_that_begins_within_a_frame_is_taken_for_sound(server, folder, tmp_path):
    piece = save(np.tile(SAMPLES, 8), kind="MP3")[1001:]
    (tmp_path / "piece").write_bytes(piece)
    result = tern("run", folder / "windows", "piece", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert np.allclose(np.load(tmp_path / "output_0.npy"), predict(server, "windows", piece))


def test_a_model_for_sound_still_takes_arrays(folder, tmp_path):
    np.save(tmp_path / "x.npy", np.float32(SAMPLES[:1000]))
    assert tern("run", folder / "windows", "x.npy", cwd=tmp_path).returncode == 0
    assert np.load(tmp_path / "output_0.npy").ravel().tolist() == PEAKS[0].tolist()


@needs_shared
def test_yamnet_needs_no_settings(serve):
    server = serve(CORPUS / "yamnet-int8" / "model.tflite")
    [[best]] = predict(server, "model", (MEDIA / "speech.wav").read_bytes(), "?top=1")
    assert best["label"] == "Speech"
