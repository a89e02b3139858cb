import os
import socket

import numpy as np
import pytest
from support import encode, noise, wav, write

from workbench import WorkbenchError
from workbench.corpus import audio
from workbench.corpus.store import prepare
from workbench.corpus.utterance import Utterance


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels"),
    [
        ("a.wav", "pcm_s24le", 8000, 1),
        ("a.flac", "flac", 96_000, 8),
        ("a.mp3", "mp3", 44_100, 1),
        ("a.mp4", "aac", 48_000, 2),
    ],
)
def test_any_rate_and_channel_count_keeps_pitch_and_level(tmp_path, name, codec, rate, channels):
    tone = 0.99 * np.sin(2 * np.pi * 440 * np.arange(2 * rate) / rate)
    samples = audio.load_audio(encode(tmp_path / name, np.tile(tone, (channels, 1)), rate, codec))
    assert len(samples) == pytest.approx(32_000, abs=800)
    assert np.abs(np.fft.rfft(samples[8000:24_000])).argmax() == 440
    assert 0.9 < np.abs(samples).max() <= 1


def test_tags_in_another_encoding_do_not_matter(tmp_path):
    path = encode(tmp_path / "a.wav", noise(1)[None], 16_000, "pcm_s16le", {"title": "cafX"})
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert len(audio.load_audio(path)) == 16_000


def test_segments_are_slices_of_the_recording(tmp_path):
    path = encode(tmp_path / "a.wav", np.stack([noise(25, 1), noise(25, 2)]), 16_000, "pcm_s16le")
    starts = np.random.default_rng(0).integers(0, 2400, 30) / 100
    spans, channels = [(start, start + 3) for start in starts], [1, 2, None] * 10
    cut = {index: samples for index, samples, _ in audio.cut_segments(path, spans, channels)}
    for index, ((start, end), channel) in enumerate(zip(spans, channels, strict=True)):
        expected = audio.load_audio(path, channel)[round(start * 16_000) : round(end * 16_000)]
        np.testing.assert_allclose(cut[index], expected, atol=1e-7)
        np.testing.assert_allclose(audio.load_segment(path, start, end, channel), expected, atol=1e-7)


def test_a_playlist_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        with pytest.raises(WorkbenchError):
            audio.load_audio(
                write(tmp_path / "a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
            )
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_long_recording_is_decoded_once_and_then_reused(tmp_path, monkeypatch):
    path, opened, stream = str(wav(tmp_path / "a.wav", 30)), [], audio.stream_channels
    monkeypatch.setattr(audio, "stream_channels", lambda path: opened.append(path) or stream(path))
    utterances = [Utterance(str(n), path, start=n, end=n + 1) for n in reversed(range(25))]
    first, again = prepare(utterances, 1), prepare(utterances, 1)
    assert len(opened) == 1
    np.testing.assert_allclose(again.waveform(0), noise(30)[24 * 16_000 : 25 * 16_000], atol=1e-4)
    wav(tmp_path / "a.wav", 30, seed=1)
    assert (prepare(utterances, 1).digests != first.digests).all()


def test_audio_past_the_disk_budget_is_the_same_audio(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    utterances = [Utterance(str(n), str(wav(tmp_path / f"{n}.wav", 1, n))) for n in range(10)]
    small = prepare(utterances, 100e-6)
    assert sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*.arrow")) < 110_000
    np.testing.assert_array_equal(small.waveform(9), prepare(utterances, 1).waveform(9))


def test_audio_that_earlier_commands_left_makes_room_oldest_first(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    folder, shards = tmp_path / "cache" / "audio", []
    for number in range(6):
        prepare([Utterance("a", str(wav(tmp_path / f"{number}.wav", 1, number)))], 80e-6)  # room for two
        shards += set(folder.iterdir()) - set(shards)
        if number < 3:
            os.utime(shards[-1], (number, number))
        if number == 2:
            assert set(folder.iterdir()) == set(shards[1:])
    assert set(folder.iterdir()) == set(shards[3:])  # this command may still need them


def test_a_truncated_cache_is_made_again(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    utterances = [Utterance("a", str(wav(tmp_path / "a.wav")))]
    prepare(utterances, 1)
    (shard,) = (tmp_path / "cache").rglob("*.arrow")
    shard.write_bytes(shard.read_bytes()[:999])
    assert len(prepare(utterances, 1).waveform(0)) == 16_000
    assert "cut short" in capsys.readouterr().err
