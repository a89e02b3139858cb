"""Transcription against the transformers pipeline, with the Kichwa run of `benchmarks.accuracy`. Run it alone."""

import sys

import numpy as np
import torch

import workbench
from benchmarks.common import RUNS, clips, command, stored, timed
from workbench.corpus.audio import load_audio, media_files, write_wav

RUN, FOLDER = RUNS / "kichwa", RUNS / "speed"


def peer_pipeline():
    import transformers

    return transformers.pipeline("automatic-speech-recognition", "facebook/wav2vec2-base-960h", dtype=torch.bfloat16)


def peer_transcribe(pipeline, waveforms, batch):
    """Short clips go in by length, and a long file in chunks."""
    options = {"chunk_length_s": 15, "stride_length_s": 1} if len(waveforms) == 1 else {}
    return pipeline(sorted(waveforms, key=len), batch_size=batch, **options)


def side_by_side():
    waveforms = clips("kichwa", "test")[0][::3]
    seconds = sum(map(len, waveforms)) / 16_000
    for number, waveform in enumerate(waveforms):
        write_wav(FOLDER / "clips" / f"{number:03d}.wav", waveform)
    write_wav(FOLDER / "long" / "long.wav", np.concatenate(waveforms))
    recognizer, pipeline = workbench.Recognizer(RUN), peer_pipeline()
    recognizer.transcribe(waveforms[0]), peer_transcribe(pipeline, waveforms[:2], 1)
    batch = min(
        (1, 4, 8), key=lambda size: timed(lambda: peer_transcribe(pipeline, sorted(waveforms, key=len)[40:56], size))[1]
    )
    result = {"audio_seconds": seconds, "peer_batch": batch}
    for name in ("clips", "long"):
        files = media_files([FOLDER / name])
        size = batch if name == "clips" else 1
        took = {
            "api": timed(lambda: [recognizer.transcribe(file) for file in files])[1],
            "peer_api": timed(lambda: peer_transcribe(pipeline, list(map(load_audio, files)), size))[1],
            "cli": command("transcribe", RUN, FOLDER / name)["seconds"],
            "peer_cli": command(FOLDER / name, size, python=("-m", "benchmarks.speed"))["seconds"],
        }
        result[name] = {side: seconds / own for side, own in took.items()}
    return result


def cold_start():
    return {
        "one_clip_seconds": float(
            np.median([command("transcribe", RUN, FOLDER / "clips/000.wav")["seconds"] for _ in range(3)])
        ),
        "help_seconds": float(np.median([command("--help")["seconds"] for _ in range(3)])),
    }


if __name__ == "__main__":
    if sys.argv[1:]:  # the peer as a command
        peer_transcribe(peer_pipeline(), list(map(load_audio, media_files([sys.argv[1]]))), int(sys.argv[2]))
    else:
        stored("speed", "times real time", side_by_side)
        stored("speed", "cold start", cold_start)
