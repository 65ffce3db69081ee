"""Tasks with their own descriptions and vectors, and language models of every kind, built tiny and with no download."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.policies.policy_file import load_policy
from curriculum_generation import tasks_from
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.embedded_files import write_embedded
from curriculum_generation.identity import tasks_hash
from curriculum_generation.language_encoder import LanguageEncoder
from curriculum_generation.meanings import task_prompt
from curriculum_generation.task_data import read_entry, task_to_entry
from evaluation.formats.provenance import Provenance
from nmmo_common.errors import UserError
from nmmo_sim.settings import EnvSettings
from tests.helpers import SAMPLES, TINY, agents_of, code_blocks

PAGE = "guide/task-vectors.md"
WORDS = ["<s>", "<pad>", "</s>", "<unk>", "Find", "something", "to", "eat", "times", "5", "20", "gold", "hold"]
POSITIONS = 34
# The tasks' width is left to their file.
SMALL = [
    *TINY[: TINY.index("--env.task-size")],
    *TINY[TINY.index("--env.task-size") + 2 :],
    "--train.total-timesteps",
    1,
]
GOLD = "predicate: HoardGold, args: {amount: 5}"


@pytest.fixture(autouse=True)
def _empty_embedding_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("curriculum_generation.language_encoder.cache_folder", lambda: tmp_path / "cache")


def write_guides_files():
    described, one_hot = code_blocks(PAGE, "yaml")
    [computed] = code_blocks(PAGE, "python")
    for name, content in {"described.yaml": described, "one_hot.yaml": one_hot, "computed.py": computed}.items():
        Path(name).write_text(content)


def guides_commands(block):
    return [shlex.split(line)[1:] for line in code_blocks(PAGE, "sh")[block].splitlines()]


def save_tiny_model(kind, folder="tiny"):
    """Save a random model of one architecture, with a tokenizer that sets no limit of its own. Return the model."""
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)

    shared = {"vocab_size": len(WORDS), "pad_token_id": 1, "max_position_embeddings": POSITIONS}
    like_bert = shared | {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model_class, config = {
        "distilbert": ("AutoModelForMaskedLM", shared | {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 8}),
        "roberta": ("AutoModelForMaskedLM", like_bert),
        "mpnet": ("AutoModelForMaskedLM", like_bert),  # Its file has no weights for the pooler.
        "t5": ("AutoModelForSeq2SeqLM", shared | {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1}),
        "bart": ("AutoModelForSeq2SeqLM", shared | {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}),
    }[kind]
    model = getattr(transformers, model_class).from_config(transformers.AutoConfig.for_model(kind, **config))
    model.save_pretrained(folder)
    return model.eval()


@pytest.mark.parametrize("kind", ["distilbert", "roberta", "mpnet", "t5", "bart"])
def test_a_vector_is_the_mean_of_the_encoders_states_in_any_batch_and_for_any_length(kind):
    model = save_tiny_model(kind)
    encoder = LanguageEncoder("tiny")
    long = "eat gold " * POSITIONS
    vectors = encoder.encode_batch(["Find gold", long])

    reader = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    with torch.no_grad():
        expected = reader(input_ids=torch.tensor([[0, 4, 11, 2]])).last_hidden_state[0].mean(0)
    np.testing.assert_allclose(vectors[0], expected, atol=2e-3)
    tokens = encoder._tokenize(long)
    assert len(tokens) == (POSITIONS - 2 if kind in ("roberta", "mpnet") else POSITIONS)
    assert tokens[-1] == WORDS.index("</s>")
    assert LanguageEncoder("tiny").name == encoder.name


def test_a_model_that_lacks_weights_is_refused():
    save_tiny_model("distilbert")
    config = json.loads(Path("tiny/config.json").read_text())
    Path("tiny/config.json").write_text(json.dumps(config | {"n_layers": 2}))
    with pytest.raises(UserError, match="lacks some of its weights"):
        LanguageEncoder("tiny")


def test_the_guides_descriptions_are_what_is_embedded(succeeds):
    write_guides_files()
    save_tiny_model("distilbert")
    embed, train = guides_commands(0)
    output = succeeds(*embed, "--model", "tiny")
    assert f"only the first {POSITIONS} tokens of a prompt, which cuts 1 of them short" in output
    assert "cannot tell them apart" not in output

    embedded = load_curriculum("described.npz")
    prompts = [task_prompt(task) for task in embedded.tasks]
    assert prompts[:2] == ["Find something to eat, 5 times.", "Find something to eat, 20 times."]
    assert prompts[3].startswith("Predicate: TickGE")
    assert embedded.tasks == load_curriculum("described.yaml").tasks
    expected = LanguageEncoder("tiny").encode_batch(prompts)
    np.testing.assert_allclose(embedded.vectors(embedded.encoder, 16), expected, atol=2e-3)
    assert "Get rich: hold 10 gold at once." in succeeds("tasks", "list", "described.npz")
    assert "not shown" not in succeeds(*train, "-a", "takeru", *SMALL)

    Path("described.yaml").write_text(Path("described.yaml").read_text().replace("$N", "some"))
    assert "cannot tell them apart" in succeeds(*embed, "--model", "tiny")
    assert tasks_hash(load_curriculum("described.npz")) != tasks_hash(embedded)


def test_the_guides_own_vectors_train_and_are_evaluated(succeeds, refuses):
    write_guides_files()
    train, evaluate = guides_commands(1)
    succeeds(*train, *SMALL)
    succeeds(*evaluate, "--env.max-episode-length", 4)
    Path("swapped.yaml").write_text(Path("one_hot.yaml").read_text().replace("[0, 0, 1]", "[0, 1, 0]"))
    succeeds(*evaluate, "--env.max-episode-length", 4, "-t", "swapped.yaml", "-s", 3)
    assert "another description or vector of a task" in succeeds("summarize", "runs/one-hot")

    policy = load_policy(next(Path("runs/one-hot").glob("model_*.pt")))
    assert (policy.task_encoder, policy.network.shape.task_width) == ("own-vectors", 8)
    assert "each task has a `vector`" in refuses("evaluate", "runs/one-hot", "pve", "-s", 2)
    assert "are 16 wide, but task_size is 8" in refuses("evaluate", "runs/one-hot", "pve", "-s", 2, "-t", "computed.py")


def test_each_agent_is_shown_its_own_tasks_vector(trainer_with):
    # Loading moves a team's task to the end, and a game without teams then leaves it out.
    team_task = f"- {{{GOLD}, reward_to: team, vector: [9, 9]}}\n"
    Path("tasks.yaml").write_text(
        team_task + "- {predicate: TickGE, args: {num_tick: [3, 7]}, vector: [[3, 1], [7, 1]]}"
    )
    trainer = trainer_with("-a takeru -c tasks.yaml --env.task-size 8")
    trajectories = trainer.collector.collect()
    batch = trajectories.inputs.batch(trajectories.observation)
    shown = batch.task_vectors[batch.task][: len(trajectories)]
    ticks = [trainer.run.curriculum.tasks[task].args["num_tick"] for task in agents_of(trajectories)["task"]]
    assert set(ticks) == {3, 7}
    assert shown.tolist() == [[tick, 1, 0, 0, 0, 0, 0, 0] for tick in ticks]


def test_own_vectors_outlast_embedding_and_exporting(succeeds):
    write_guides_files()
    save_tiny_model("t5")
    own = load_curriculum("computed.py").stored["own-vectors"]
    assert "own vectors are kept" in succeeds("tasks", "embed", "computed.py", "--model", "tiny")
    succeeds("tasks", "export", "computed.py", "-o", "computed.pkl")
    for name in ("computed.npz", "computed.pkl"):
        np.testing.assert_array_equal(load_curriculum(name).vectors("own-vectors", 16), own)
    assert load_curriculum("computed.npz").encoder.startswith("lm-1/")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (f"[{{{GOLD}, vector: [1]}}, {{predicate: Success}}]", "give one to every task or to none"),
        (f"{{include: tutorial, tasks: [{{{GOLD}, vector: [1]}}]}}", "included set have none"),
        (f"[{{{GOLD}, vector: [1]}}, {{predicate: Success, vector: [1, 2]}}]", "equally long"),
        ("[{predicate: HoardGold, args: {amount: [5, 6]}, vector: [1, 2]}]", "makes 2 tasks, and has a `vector` for 1"),
        (f"[{{{GOLD}, vector: [1 2 3]}}]", "with commas between"),
        (f"[{{{GOLD}, vector: []}}]", "list of numbers"),
        (f"[{{{GOLD}, vector: 3}}]", "list of numbers"),
        (f"[{{{GOLD}, vector: [[1], [2, 3]]}}]", "list of numbers"),
        (f"[{{{GOLD}, vector: [1, ~]}}]", "only numbers"),
        (f"[{{{GOLD}, vector: [1e5]}}]", "to 65,504"),
        (f"[{{{GOLD}, description: Hold $amuont gold}}]", "`args` has no 'amuont'"),
        (f"[{{{GOLD}, description: ' '}}]", "from 1 to 2,000"),
        (f"[{{{GOLD}, description: [Hold gold]}}]", "put it in quotes"),
    ],
)
def test_a_mistake_is_named(entries, message):
    Path("tasks.yaml").write_text(entries)
    with pytest.raises(UserError, match=rf"tasks\.yaml.*{message}"):
        load_curriculum("tasks.yaml")


@given(st.text("$amount{}5 é", min_size=1).filter(str.strip))
def test_any_description_is_read_back_as_it_was_stored(text):
    [task] = tasks_from(predicate="HoardGold", args={"amount": 5}, description=text.replace("$", "$$"))
    assert task.description == " ".join(text.split())
    assert read_entry(task_to_entry(task)) == [task]


def test_an_embedded_file_notices_that_its_modules_description_was_edited():
    code = (
        "from curriculum_generation import tasks_from\ntasks = tasks_from(predicate=lambda agents: 0, description='A')"
    )
    Path("mine.py").write_text(code)
    write_embedded(Path("mine.npz"), load_curriculum("mine.py").tasks, {"lm-1/a/b/c": np.ones((1, 8), np.float16)})
    assert load_curriculum("mine.npz", ["mine.py"]).tasks[0].description == "A"
    Path("mine.py").write_text(code.replace("'A'", "'B'"))
    with pytest.raises(UserError, match="another description"):
        load_curriculum("mine.npz", ["mine.py"])


@pytest.mark.parametrize("change", [{"description": "Get rich"}, {"vector": np.ones(8, np.float16)}])
def test_one_policys_results_on_other_words_or_vectors_are_kept_apart(change):
    [task] = tasks_from(predicate="HoardGold", args={"amount": 5}, vector=[1] * 7 + [0])

    def record(policy, task):
        return Provenance.of("pve", {policy: policy * 64}, [task], EnvSettings())

    first = record("a", task)
    edited = record("a", replace(task, **change))
    assert "another description or vector" in first.differences(edited)[0]
    assert first.identity() != edited.identity()
    # Policies with different encoders are compared on the same tasks.
    assert not first.differences(record("b", replace(task, **change)))


def test_version_2_task_files_give_the_descriptions_and_vectors_that_they_did():
    written, embedded, exported = (
        load_curriculum(SAMPLES / "tasks_v2" / f"tasks.{end}") for end in ("yaml", "npz", "pkl")
    )
    assert written.tasks == embedded.tasks == exported.tasks
    assert [task.description for task in written.tasks] == ["Eat 5 times, for $1.", "Eat 20 times, for $1.", None]
    for curriculum in (written, embedded, exported):
        assert curriculum.vectors("own-vectors", 8)[:, :3].tolist() == [[1, 0, 0.5], [0, 1, -2], [0.25, 0, 0]]
    assert embedded.encoder == "lm-1/float32/eca0df923995/distilbert/distilbert-base-uncased"


def test_a_run_says_when_its_policy_is_not_shown_the_tasks_own_words_or_vectors(succeeds):
    write_guides_files()
    flags = ("-a", "takeru", *SMALL, "--env.task-size", 8)
    assert "tasks embed described.yaml" in succeeds("train", "-n", "first", "-c", "described.yaml", *flags)
    output = succeeds("train", "-n", "second", "-c", "one_hot.yaml", "--init-from", "runs/first", *flags)
    assert "not shown the vectors in one_hot.yaml" in output
