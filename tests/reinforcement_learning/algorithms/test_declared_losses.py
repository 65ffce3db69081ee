"""A sweep accepts as its metric exactly the losses that its runs log."""

from nmmo_common.errors import UserError
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.sweeps.trials import check_metric
from tests.helpers import ROOT, SAMPLES

KINDS_OF_RUN = {
    "ppo": "",
    "kickstarting": "--imitation.teacher random",
    "mappo": "--learner mappo",
    "vdn": "--learner vdn",
    "qmix": "--learner qmix",
    "distillation": "--learner imitate --imitation.teacher random",
    "cloning": f"--learner imitate --imitation.recording {SAMPLES / 'recording_v1.npz'}",
    "auxiliary": f"-a {ROOT / 'examples' / 'curious_agent'}",
}


def is_accepted(metric, flags):
    try:
        check_metric(metric, request_from_flags(flags.split()).settings)
    except UserError:
        return False
    return True


def test_a_sweep_accepts_the_losses_that_its_kind_of_run_logs_and_no_others(trainer_with):
    flags = {kind: f"-a takeru -c heldout {own_flags}" for kind, own_flags in KINDS_OF_RUN.items()}
    logged = {kind: {key for key in trainer_with(flags[kind]).update() if key.startswith("losses/")} for kind in flags}
    every_loss = set().union(*logged.values())

    accepted = {kind: {loss for loss in every_loss if is_accepted(loss, flags[kind])} for kind in flags}
    assert accepted == logged
    assert "losses/teacher_kl" in accepted["distillation"]
    assert "losses/clipfrac" not in accepted["distillation"]
