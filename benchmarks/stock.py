"""The peer: the usual `transformers` CTC recipe, with what is known to help it.

Its clock covers the training loop alone. Dropout is off, which makes a CPU step a sixth faster, and attention is
the quicker of the two kinds on each device.
"""

import tempfile
import time
from dataclasses import dataclass

import numpy as np
import torch
import transformers

from workbench.acoustic.device import Device

SOURCE = "facebook/wav2vec2-base-960h"
NO_DROPOUT = dict.fromkeys(
    ["hidden_dropout", "attention_dropout", "activation_dropout", "feat_proj_dropout", "final_dropout", "layerdrop"],
    0.0,
)
WARM_UP = 0.1
GPU_PADDING = 8000  # samples; cuDNN plans anew for each length, so fewer lengths make it 40% faster
EXTRACTOR = transformers.Wav2Vec2FeatureExtractor()


@dataclass
class Stock:
    model: transformers.Wav2Vec2ForCTC
    letters: list[str]  # the blank, the space, and the rest
    device: Device

    @classmethod
    def start(cls, texts, device, source=SOURCE):
        """A new output layer, with the English rows of shared letters."""
        torch.manual_seed(0)
        attention = "sdpa" if device.is_gpu else "eager"
        model = transformers.Wav2Vec2ForCTC.from_pretrained(
            source, ctc_loss_reduction="mean", ctc_zero_infinity=True, attn_implementation=attention, **NO_DROPOUT
        )
        english = transformers.Wav2Vec2CTCTokenizer.from_pretrained(source).get_vocab()
        letters = ["", " ", *sorted(set("".join(texts)) - {" "})]
        old, model.lm_head = model.lm_head, torch.nn.Linear(model.lm_head.in_features, len(letters))
        with torch.no_grad():
            model.wav2vec2.masked_spec_embed.uniform_()  # the checkpoint has none
            for row, letter in enumerate(letters):
                if (token := {"": "<pad>", " ": "|"}.get(letter, letter.upper())) in english:
                    model.lm_head.weight[row] = old.weight[english[token]]
                    model.lm_head.bias[row] = old.bias[english[token]]
        model.config.update({"vocab_size": len(letters), "pad_token_id": 0})
        model.freeze_feature_encoder()
        return cls(model, letters, device)

    def train(self, waveforms, texts, learning_rate, batch_clips, *, minutes=None, epochs=None, watch=None):
        """Returns the seconds spent and the seconds of audio heard. `watch(seconds)` runs after each step, untimed."""
        rows = [
            {"input_values": values, "labels": [self.letters.index(letter) for letter in text]}
            for values, text in zip(EXTRACTOR(waveforms, sampling_rate=16_000).input_values, texts, strict=True)
            if len(values) > 4000  # a mask spans ten frames
        ]
        clock = _Clock(minutes, watch)

        def collate(batch):
            clock.heard += sum(len(row["input_values"]) for row in batch) / 16_000
            padded = {
                name: torch.nn.utils.rnn.pad_sequence([torch.as_tensor(row[name]) for row in batch], True, padding)
                for name, padding in (("input_values", 0), ("labels", -100))
            }
            spare = -padded["input_values"].shape[1] % GPU_PADDING * self.device.is_gpu
            return padded | {"input_values": torch.nn.functional.pad(padded["input_values"], (0, spare))}

        optimizer = torch.optim.AdamW(self.model.to(self.device.where).parameters(), learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda _: max(0.01, min(clock.progress / WARM_UP, (1 - clock.progress) / (1 - WARM_UP)))
        )
        with tempfile.TemporaryDirectory() as folder:
            arguments = transformers.TrainingArguments(
                folder,
                per_device_train_batch_size=batch_clips,
                num_train_epochs=epochs or 10_000,
                train_sampling_strategy="group_by_length",
                bf16=self.device.bf16,
                use_cpu=not self.device.is_gpu,
                dataloader_num_workers=0,
                save_strategy="no",
                logging_strategy="no",
                logging_nan_inf_filter=False,
                report_to="none",
                disable_tqdm=True,
            )
            extras = {"processing_class": EXTRACTOR, "callbacks": [clock], "optimizers": (optimizer, schedule)}
            transformers.Trainer(self.model, arguments, collate, rows, **extras).train()
        return clock.seconds, clock.heard

    @torch.no_grad()
    def emissions(self, waveforms):
        self.model.eval()
        with self.device.autocast():
            inputs = (EXTRACTOR(wave, sampling_rate=16_000, return_tensors="pt").input_values for wave in waveforms)
            scores = [self.model(values.to(self.device.where)).logits[0] for values in inputs]
        return [clip.float().log_softmax(-1).cpu().numpy() for clip in scores]

    def greedy(self, emissions):
        path = emissions.argmax(1)
        return " ".join("".join(self.letters[label] for label in path[np.diff(path, prepend=0) != 0]).split())


class _Clock(transformers.TrainerCallback):
    """Lets the schedule follow minutes, as ours does."""

    def __init__(self, minutes, watch):
        self.minutes, self.watch = minutes, watch
        self.seconds = self.heard = self.progress = 0.0

    def on_train_begin(self, arguments, state, control, **_):
        self.last = time.perf_counter()

    def on_step_end(self, arguments, state, control, **_):
        self.seconds += time.perf_counter() - self.last
        self.progress = self.seconds / 60 / self.minutes if self.minutes else state.global_step / state.max_steps
        control.should_training_stop |= self.progress >= 1
        if self.watch:
            self.watch(self.seconds)
        self.last = time.perf_counter()
