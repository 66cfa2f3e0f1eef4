"""Decoding, encoding and the mel spectrogram."""

import io
import struct

import numpy as np
import pytest
import soundfile
from media.drivers import drive
from support import RefusedError
from transformers import WhisperFeatureExtractor

KINDS = {
    "wav": ("WAV", "PCM_16"),
    "wav-24": ("WAVEX", "PCM_24"),
    "wav-float": ("WAV", "FLOAT"),
    "rf64": ("RF64", "PCM_16"),
    "flac": ("FLAC", "PCM_16"),
    "vorbis": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
}
LOSSY = {"vorbis", "opus", "mp3"}


def chord(rate, seconds=1):
    """It fades in and out, so that it has no other frequencies at any rate."""
    time = np.arange(rate * seconds) / rate
    tones = 0.3 * np.sin(2 * np.pi * 440 * time) + 0.2 * np.sin(2 * np.pi * 1230 * time)
    return (tones * np.sin(np.pi * time / seconds) ** 2).astype("f4")


def file_of(kind, samples, rate):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=KINDS[kind][0], subtype=KINDS[kind][1])
    return file.getvalue()


def decode(data, rate=16000, max_seconds=60):
    return np.frombuffer(drive("audio", "decode", rate, max_seconds, data=data), "f4")


def encode(samples, name, from_rate, to_rate, piece=0):
    output = io.BytesIO(
        drive("audio", "encode", name, from_rate, to_rate, piece, data=samples.tobytes())
    )
    return [output.read(*struct.unpack("<I", size)) for size in iter(lambda: output.read(4), b"")]


def error(found, wanted):
    assert found.shape == wanted.shape
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_becomes_mono_at_the_wanted_rate(kind):
    stereo = chord(48000)[:, None] * [1.5, 0.5]
    assert error(decode(file_of(kind, stereo, 48000)), chord(16000)) < (
        0.05 if kind in LOSSY else 1e-3
    )


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 44101, 192000])
def test_rates(rate):
    assert error(decode(file_of("wav-float", chord(rate), rate)), chord(16000)) < 1e-3


def test_high_tones_do_not_fold_down():
    tone = np.sin(2 * np.pi * 9000 * np.arange(44100) / 44100)
    assert np.abs(decode(file_of("wav-float", tone, 44100))[200:-200]).max() < 1e-4


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0])
@pytest.mark.parametrize("filler", [b"", b"FLLR" + struct.pack("<I", 4044) + bytes(4044)], ids=len)
def test_wav_from_a_pipe(size, filler):
    data = bytearray(file_of("wav", chord(16000), 16000))
    data[4:8] = data[40:44] = struct.pack("<I", size)
    data[36:36] = filler
    assert error(decode(bytes(data)), chord(16000)) < 1e-3


def test_mp3_of_varying_bit_rate_without_a_length_is_read_to_its_end():
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 44100).astype("f4")
    data = file_of("mp3", np.concatenate([noise, np.zeros(44100 * 8), chord(44100)]), 44100)
    frames = data[data.index(b"\xff\xfb", 4) :]
    assert b"Xing" in data
    assert b"Xing" not in frames
    assert 10 <= len(decode(frames)) / 16000 < 10.1
    tag = b"ID3\3\0\0\0\0\1\0" + bytes(128)
    assert np.array_equal(decode(tag + frames + b"TAG" + bytes(125)), decode(frames))


def test_mp3_may_begin_within_a_frame():
    data = file_of("mp3", chord(44100, 3), 44100)
    assert np.array_equal(decode(bytes(300) + data), decode(data))
    assert 2.7 < len(decode(data[700:])) / 16000 < 3.1


def test_mp3_frames_inside_a_video_do_not_pass_for_a_short_recording():
    """As in AVI: a header, some sound in advance, and then single frames between pictures."""
    frame = b"\xff\xfb\x90\xc0" + bytes(413)
    video = b"RIFF\0\0\0\0AVI " + bytes(2036) + 20 * frame + 200 * (b"00dc" + bytes(99) + frame)
    with pytest.raises(RefusedError, match="no format that Tern knows"):
        decode(video)


def test_joined_mp3_files_are_read_to_the_end():
    data = b"ID3\3\0\0\0\0\0\20" + bytes(16) + file_of("mp3", chord(44100, 2), 44100)
    assert 6 <= len(decode((data + b"TAG" + bytes(125)) * 3)) / 16000 < 6.3


@pytest.mark.parametrize("size", [0, 1, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_a_tag_changes_nothing(kind, size):
    data = file_of(kind, chord(16000), 16000)
    tag = b"ID3\3\0\0\0\0\0" + bytes([size]) + bytes(size)
    np.testing.assert_array_equal(decode(tag + data), decode(data))


@pytest.mark.parametrize("other", ["AU", "CAF", "VOC", "W64"])
def test_a_tag_lets_no_other_format_in(other):
    file = io.BytesIO()
    soundfile.write(file, np.zeros(1000), 16000, format=other)
    with pytest.raises(RefusedError, match="ID3 tag, but no MP3 frames"):
        decode(b"ID3\3\0\0\0\0\0\20" + bytes(16) + file.getvalue())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"hello, this is text", "in no format that Tern knows"),
        (b"\xff\xf1\x50\x80" + bytes(99), "is AAC; send WAV"),
        (b"ID3\4\0\0\0\0\0\1\0\xff\xf1\x50\x80", "is AAC"),
        (b"\0\0\0\x20ftypM4A " + bytes(99), "M4A"),
        (b"\x1a\x45\xdf\xa3" + bytes(99), "WebM"),
        (b"RIFF\0\0\0\0WAVE" + bytes(99), "WAV file is damaged"),
        (b"\xff\xfb\x90\0" + b"x" * 999, "MP3 file is damaged.*no frames"),
        (b"RIFF0\0\0\0" + file_of("wav", np.zeros(0), 16000)[8:] + b"JUNK\4\0\0\0abcd", "no sound"),
        (file_of("wav", np.zeros(0), 16000), "holds no sound"),
        (file_of("wav", np.zeros(9), 10), "sample rate is 10 Hz"),
        (file_of("wav-float", np.array([0, np.nan]), 16000), "NaN"),
        (file_of("opus", chord(16000), 16000) * 2, "more than one stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(data, message):
    with pytest.raises(RefusedError, match=f"invalid: .*{message}"):
        decode(data)


@pytest.mark.parametrize("kind", ["wav", "rf64", "flac", "vorbis", "opus", "mp3"])
def test_a_file_that_is_cut_off_is_refused(kind):
    data = file_of(kind, chord(16000, 8), 16000)
    with pytest.raises(RefusedError, match=r"invalid: .*(cut off|damaged)"):
        decode(data[: len(data) * 3 // 4])


@pytest.mark.parametrize("kind", ["flac", "vorbis", "opus", "mp3"])
def test_a_damaged_middle_is_refused(kind):
    data = bytearray(file_of(kind, chord(16000, 8), 16000))
    middle = len(data) * 2 // 3
    data[middle : middle + 300] = b"x" * 300
    with pytest.raises(RefusedError, match=r"invalid: .*damaged"):
        decode(bytes(data))


@pytest.mark.parametrize("piece", [0, 8000])
def test_long_sound_is_refused_with_or_without_a_stated_length(piece):
    data = b"".join(encode(np.zeros(8000 * 61, "f4"), "flac", 8000, 8000, piece))
    assert len(decode(data, 8000, 61)) == 8000 * 61
    with pytest.raises(RefusedError, match=r"limit: .* 60 seconds"):
        decode(data)


@pytest.mark.parametrize("name", ["wav", "flac", "opus", "mp3"])
def test_whole_files_state_their_length(name):
    samples, rate = soundfile.read(io.BytesIO(b"".join(encode(chord(22050), name, 22050, 22050))))
    assert rate == (24000 if name == "opus" else 22050)
    assert error(samples, chord(rate)) < (0.1 if name in LOSSY else 1e-3)


@pytest.mark.parametrize("name", ["wav", "flac", "opus", "mp3"])
def test_streams_come_in_pieces(name):
    pieces = encode(chord(22050, 3), name, 22050, 24000, 22050)
    assert min(map(len, pieces[:3])) > 1000
    found, wanted = decode(b"".join(pieces), 24000), chord(24000, 3)
    # Only a header can tell a player to skip MP3's delay.
    delays = range(2500) if name == "mp3" else [0]
    assert len(wanted) <= len(found) <= len(wanted) + 2 * delays[-1]
    delay = max(delays, key=lambda at: found[at:][24000:48000] @ wanted[24000:48000])
    assert error(found[delay:][: len(wanted)], wanted) < (0.1 if name in LOSSY else 1e-3)


def test_pcm_is_clipped_and_the_same_in_any_pieces():
    samples = np.array([0.25, 2, -np.inf, np.nan], "f4")
    assert struct.unpack("<4h", b"".join(encode(samples, "pcm", 8000, 8000))) == (
        8192,
        32767,
        -32767,
        0,
    )
    whole, parts = (b"".join(encode(chord(22050), "pcm", 22050, 24000, piece)) for piece in (0, 77))
    assert whole == parts
    assert len(whole) == 2 * 24000


def test_aac_cannot_be_written():
    with pytest.raises(RefusedError, match="cannot write 'aac'; choose mp3"):
        encode(chord(8000), "aac", 8000, 8000)


@pytest.mark.parametrize(
    ("bands", "window", "count", "length", "loudness"),
    [
        (80, 400, 50001, 480000, 1),
        (128, 400, 500000, 480000, 1),
        (80, 400, 33333, 33333, 1e-3),
        (80, 400, 15900, 16000, 1),
        (80, 400, 100, 16000, 0),
        (80, 512, 16000, 16000, 1),
    ],
)
def test_mel_equals_transformers(bands, window, count, length, loudness):
    rng = np.random.default_rng(0)
    bursts = rng.normal(0, 0.1, count) * (np.arange(count) % 9000 < 2000)
    samples = (loudness * (np.resize(chord(16000), count) + bursts)).astype("f4")
    extractor = WhisperFeatureExtractor(feature_size=bands, n_fft=window)
    wanted = extractor(samples, sampling_rate=16000, max_length=length).input_features[0]
    found = np.frombuffer(
        drive("audio", "mel", bands, window, length, data=samples.tobytes()), "f4"
    )
    # Single precision, 80 dB below the loudest.
    np.testing.assert_allclose(found.reshape(bands, -1), wanted, rtol=0, atol=2e-4)
