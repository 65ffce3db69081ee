"""The task encoder `lm-1`: the mean of a language model's last hidden states over a task's prompt.

The model may be causal as GPT-2 is, or an encoder as BERT is. Of an encoder-decoder such as T5, the encoder is used.
Trained policies depend on these vectors, so changing how they are made needs a new encoder name.
"""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from curriculum_generation.curriculum import LANGUAGE_ENCODER
from curriculum_generation.meanings import task_prompt
from nmmo_common.errors import UserError
from nmmo_common.files import cache_folder
from nmmo_common.imports import import_extra
from nmmo_sim.tasks.definition import Task

log = logging.getLogger(__name__)

DEFAULT_MODEL = "deepseek-ai/deepseek-coder-1.3b-instruct"
_MAX_TOKENS = 2048
_FINGERPRINT_WEIGHTS = 4096  # how many of each parameter's weights are hashed


class LanguageEncoder:
    """An encoder of tasks that is backed by a language model.

    Args:
        model: The model's name on the Hugging Face hub, or its folder.
        device: Where the model runs.
        dtype: The name of the torch dtype that it runs in.
        remote_code: Whether code that comes with the model may be run.

    Attributes:
        name: The encoder's full name, which a policy that is trained on its vectors records.
    """

    def __init__(
        self, model: str, device: torch.device | str = "cpu", dtype: str = "float32", remote_code: bool = False
    ) -> None:
        self._tokenizer, language_model = _load_model(model, dtype, remote_code)
        self._device = device
        self._model = language_model.to(device).eval()
        self._max_tokens = min(_MAX_TOKENS, self._tokenizer.model_max_length, _num_positions(language_model))

        fingerprint = self._fingerprint()
        model_name = Path(model).resolve().name if Path(model).is_dir() else model
        self.name = f"{LANGUAGE_ENCODER}/{dtype}/{fingerprint}/{model_name}"
        self._cache_name = f"{LANGUAGE_ENCODER}-{dtype}-{fingerprint}.sqlite"

    def _fingerprint(self) -> str:
        """Return a short hash of the model's weights, which tells models apart whatever they are called."""
        digest = hashlib.sha256()
        for parameter in _weights_in_use(self._model):
            weights = parameter.detach().flatten()[:_FINGERPRINT_WEIGHTS]
            digest.update(weights.float().cpu().numpy().tobytes())
        return digest.hexdigest()[:12]

    def _tokenize(self, text: str) -> list[int]:
        # The tokenizer shortens the text itself, so that a model's closing token stays at the end.
        return list(self._tokenizer(text, truncation=True, max_length=self._max_tokens)["input_ids"])

    def _cache_key(self, prompt: str) -> str:
        # The key is a hash of the tokens, because versions of transformers split the same text differently.
        return hashlib.sha256(repr(self._tokenize(prompt)).encode()).hexdigest()

    def encode_batch(self, prompts: Sequence[str]) -> np.ndarray:
        """Return the vectors of some prompts, as float16 [prompts, width], from one pass of the model."""
        # The padding follows the text. The mask hides it from the model, and it is left out of the mean.
        tokens = [torch.tensor(self._tokenize(prompt)) for prompt in prompts]
        lengths = torch.tensor([len(row) for row in tokens])
        input_ids = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True).to(self._device)
        is_text = (torch.arange(input_ids.shape[1]) < lengths[:, None]).to(self._device)
        with torch.inference_mode():
            output = self._model(input_ids=input_ids, attention_mask=is_text.long())
            hidden = output[0].float()
            means = hidden.where(is_text[..., None], 0).sum(1) / is_text.sum(1, keepdim=True)
        vectors = means.half().cpu().numpy()
        if not np.isfinite(vectors).all():
            raise UserError(
                f"{self.name} gave vectors that float16 cannot hold. Try --dtype float32, or another model."
            )
        return vectors

    def encode(self, tasks: Sequence[Task], batch_size: int, on_done: Callable[[int], None]) -> np.ndarray:
        """Return the vectors of some tasks, as float16 [tasks, width].

        Each batch is cached on disk as soon as it is done, so an interrupted run continues where it stopped.

        Args:
            tasks: The tasks.
            batch_size: How many prompts go through the model at once.
            on_done: A function that is told how many more tasks are done, for a progress bar.
        """
        prompts = [task_prompt(task) for task in tasks]
        key_of = {prompt: self._cache_key(prompt) for prompt in prompts}
        self._warn_of_lost_text(tasks, prompts, key_of)
        cache_path = cache_folder() / "embeddings" / self._cache_name
        with closing(_open_cache(cache_path)) as cache:
            cached = dict(cache.execute("SELECT tokens, vector FROM by_tokens"))
            missing = [prompt for prompt, key in key_of.items() if key not in cached]
            missing.sort(key=lambda prompt: (len(prompt), prompt))  # Prompts of like length need little padding.
            on_done(len(prompts) - len(missing))
            for first in range(0, len(missing), batch_size):
                batch = missing[first : first + batch_size]
                vectors = self.encode_batch(batch)
                new = {key_of[prompt]: vector.tobytes() for prompt, vector in zip(batch, vectors, strict=True)}
                _add_to_cache(cache, cache_path, new)
                cached |= new
                on_done(len(batch))
        return np.stack([np.frombuffer(cached[key_of[prompt]], np.float16) for prompt in prompts])

    def _warn_of_lost_text(self, tasks: Sequence[Task], prompts: Sequence[str], key_of: dict[str, str]) -> None:
        """Warn of prompts that the model reads only in part, and of tasks that it cannot tell apart."""
        too_long = []
        first_with_key: dict[str, Task] = {}
        twins = []
        for task, prompt in zip(tasks, prompts, strict=True):
            if len(self._tokenizer(prompt)["input_ids"]) > self._max_tokens:
                too_long.append(task)
            first = first_with_key.setdefault(key_of[prompt], task)
            if first is not task:
                twins.append(f"{task.name} as {first.name}")
        if too_long:
            log.warning(
                "The model reads only the first %d tokens of a prompt, which cuts %d of them short, such as that of "
                "%s. A task's `description` takes the place of its prompt.",
                self._max_tokens,
                len(too_long),
                too_long[0].name,
            )
        if twins:
            log.warning(
                "The model reads %s, so a policy cannot tell them apart. That holds for %d of the tasks. "
                "In a description, $NAME stands for the argument NAME.",
                twins[0],
                len(twins),
            )


def _weights_in_use(model: Any) -> list[torch.nn.Parameter]:
    """Return the weights on which the last hidden states depend. A pooler comes after those, and is often untrained."""
    return [weights for name, weights in model.named_parameters() if not name.startswith("pooler.")]


def _num_positions(model: Any) -> int:
    """Return the most tokens that a model has positions for."""
    num_positions = getattr(model.config, "max_position_embeddings", _MAX_TOKENS)
    if num_positions < 1:  # This is how some models say that they have no limit.
        return _MAX_TOKENS
    # RoBERTa and its kin count their positions on from that of the padding.
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding_position = getattr(table, "padding_idx", None)
    return int(num_positions if padding_position is None else num_positions - padding_position - 1)


def _load_model(model: str, dtype: str, remote_code: bool) -> tuple[Any, Any]:
    """Return a tokenizer and the part of a language model that reads a text, or raise a UserError."""
    transformers = import_extra("transformers", "curriculum")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=remote_code)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            model, trust_remote_code=remote_code, truncation_side="right"
        )
        whole_model, loading = _auto_class(transformers, config).from_pretrained(
            model, trust_remote_code=remote_code, dtype=getattr(torch, dtype), output_loading_info=True
        )
        reader = _reading_part(whole_model)
        with torch.inference_mode():  # A model of images or of sound fails here.
            reader(input_ids=torch.zeros(1, 4, dtype=torch.int64))
    except Exception as error:  # The hub, the network and each file format have errors of their own.
        if "trust_remote_code" in str(error):
            raise UserError(f"{model} comes with code of its own. To run it, pass --trust-remote-code") from None
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"The model {model} cannot be loaded: {reason}. Give --model the name of a language model "
            "on the Hugging Face hub, or its folder."
        ) from error

    # transformers fills in at random whatever weights a file lacks.
    in_use = set(map(id, _weights_in_use(reader)))
    for name, weights in whole_model.named_parameters():
        if name in loading["missing_keys"] and id(weights) in in_use:
            raise UserError(f"The model {model} lacks some of its weights, such as {name}. Choose another.")
    return tokenizer, reader


def _auto_class(transformers: Any, config: Any) -> Any:
    """Return the class of transformers that loads a model with this config."""
    has_causal_code = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    if has_causal_code or (type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder):
        return transformers.AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:  # This does not load T5's decoder at all.
        return transformers.AutoModelForTextEncoding
    return transformers.AutoModel


def _reading_part(model: Any) -> Any:
    """Return a model without any decoder, and without the head that predicts tokens."""
    part = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    part.config.use_cache = False
    return part


def _add_to_cache(cache: sqlite3.Connection, path: Path, vectors: dict[str, bytes]) -> None:
    try:
        with cache:
            cache.executemany("INSERT OR REPLACE INTO by_tokens VALUES (?, ?)", vectors.items())
    except sqlite3.OperationalError as error:
        raise UserError(
            f"The cache {path} cannot be written: {error}. It keeps the vectors so far. Make room, and the same "
            "command continues; or set NMMO_LAB_CACHE to another folder."
        ) from None


def _open_cache(path: Path, retry: bool = True) -> sqlite3.Connection:
    """Open the cache of one encoder's vectors. A damaged one is begun again, since all of it can be made again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(path, timeout=60)
    try:
        cache.execute("CREATE TABLE IF NOT EXISTS by_tokens (tokens TEXT PRIMARY KEY, vector BLOB)")
        cache.execute("SELECT sum(length(vector)) FROM by_tokens").fetchall()  # Going through every row finds damage.
    except sqlite3.DatabaseError as error:
        cache.close()
        if not retry:
            raise UserError(
                f"The cache {path} cannot be used: {error}. Set NMMO_LAB_CACHE to another folder."
            ) from None
        path.unlink()
        return _open_cache(path, retry=False)
    return cache
