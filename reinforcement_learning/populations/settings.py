"""Which settings each population has for itself. The populations of a run share all the others."""

_OWN_KEYS = {
    "run": {"learner", "preset"},
    "train": {
        *("learning_rate", "optimizer", "weight_decay", "anneal_lr", "max_grad_norm"),
        *("gamma", "gae_lambda", "norm_adv", "clip_coef", "clip_vloss", "vf_clip_coef", "ent_coef", "vf_coef"),
        *("target_kl", "update_epochs", "batch_rows", "bptt_horizon"),
        *("compile", "compile_mode", "bf16"),
    },
}
_SHARED_SECTIONS = ("env", "syllabus", "wandb")


def is_shared(section: str, key: str) -> bool:
    """Return whether a setting is about the game, the worlds or the run as a whole, and so has one value for all."""
    if section in _OWN_KEYS:
        return key not in _OWN_KEYS[section]
    # The engine ends an episode early for all of its agents.
    return section in _SHARED_SECTIONS or (section, key) == ("reward_wrapper", "early_stop_agent_num")
