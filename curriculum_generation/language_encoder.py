"""Task vectors from a causal language model: the mean of its last hidden states over the task's prompt."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from curriculum_generation.curriculum import LANGUAGE_ENCODER
from curriculum_generation.meanings import task_prompt
from nmmo_common.errors import UserError
from nmmo_common.files import cache_folder
from nmmo_common.imports import import_extra
from nmmo_sim.tasks.definition import Task

DEFAULT_MODEL = "deepseek-ai/deepseek-coder-1.3b-instruct"
_MOST_TOKENS = 2048
_SAMPLED_WEIGHTS = 4096


class LanguageEncoder:
    def __init__(
        self, model: str, device: torch.device | str = "cpu", dtype: str = "float32", remote_code: bool = False
    ) -> None:
        transformers = import_extra("transformers", "curriculum")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=remote_code)
            whole = transformers.AutoModelForCausalLM.from_pretrained(
                model, trust_remote_code=remote_code, dtype=getattr(torch, dtype)
            )
        except Exception as error:  # the hub, the network and each file format have errors of their own
            if "trust_remote_code" in str(error):
                raise UserError(f"{model} comes with code of its own. To run it, pass --trust-remote-code") from None
            reason = " ".join(str(error).split())[:200]
            raise UserError(
                f"The model {model} cannot be loaded: {reason}. Give --model the name of a causal language model "
                "on the Hugging Face hub, or its folder."
            ) from error
        self._model, self._device = whole.base_model.to(device).eval(), device
        self._most_tokens = min(_MOST_TOKENS, getattr(whole.config, "max_position_embeddings", _MOST_TOKENS))
        shown = Path(model).resolve().name if Path(model).is_dir() else model
        self.name = f"{LANGUAGE_ENCODER}/{dtype}/{self._fingerprint()}/{shown}"

    def _fingerprint(self) -> str:
        digest = hashlib.sha256()
        for parameter in self._model.parameters():
            digest.update(parameter.detach().flatten()[:_SAMPLED_WEIGHTS].float().cpu().numpy().tobytes())
        return digest.hexdigest()[:12]

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer(text)["input_ids"][: self._most_tokens])

    def encode_batch(self, prompts: Sequence[str]) -> np.ndarray:
        """Padding follows the text, where a causal model cannot see it, and is left out of the mean."""
        tokens = [torch.tensor(self._tokens(text)) for text in prompts]
        ids = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True).to(self._device)
        real = (torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in tokens])[:, None]).to(self._device)
        with torch.inference_mode():
            hidden = self._model(input_ids=ids, attention_mask=real.long(), use_cache=False)[0].float()
            means = hidden.where(real[..., None], 0).sum(1) / real.sum(1, keepdim=True)
        vectors = means.half().cpu().numpy()
        if not np.isfinite(vectors).all():
            raise UserError(
                f"{self.name} gave vectors that float16 cannot hold. Try --dtype float32, or another model."
            )
        return vectors

    def encode(self, tasks: Sequence[Task], batch_size: int, on_done: Callable[[int], None]) -> np.ndarray:
        """float16 [tasks, width]. Each batch is cached as it is done, so an interrupted run continues."""
        prompts = [task_prompt(task) for task in tasks]
        # By the tokens and not the text: versions of transformers split the same text differently.
        keys = {text: hashlib.sha256(repr(self._tokens(text)).encode()).hexdigest() for text in prompts}
        path = cache_folder() / "embeddings" / f"{'-'.join(self.name.split('/')[:3])}.sqlite"
        with closing(_open_cache(path)) as cache:
            known = dict(cache.execute("SELECT tokens, vector FROM by_tokens"))
            missing = sorted((text for text in keys if keys[text] not in known), key=lambda text: (len(text), text))
            on_done(len(prompts) - len(missing))
            for first in range(0, len(missing), batch_size):
                batch = missing[first : first + batch_size]
                new = {keys[text]: row.tobytes() for text, row in zip(batch, self.encode_batch(batch), strict=True)}
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO by_tokens VALUES (?, ?)", new.items())
                known |= new
                on_done(len(batch))
        return np.stack([np.frombuffer(known[keys[text]], np.float16) for text in prompts])


def _open_cache(path: Path, retry: bool = True) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(path, timeout=60)
    try:
        cache.execute("CREATE TABLE IF NOT EXISTS by_tokens (tokens TEXT PRIMARY KEY, vector BLOB)")
        cache.execute("SELECT sum(length(vector)) FROM by_tokens").fetchall()
    except sqlite3.DatabaseError as error:  # damaged, and all of it can be made again
        cache.close()
        if not retry:
            raise UserError(
                f"The cache {path} cannot be used: {error}. Set NMMO_LAB_CACHE to another folder."
            ) from None
        path.unlink()
        return _open_cache(path, retry=False)
    return cache
