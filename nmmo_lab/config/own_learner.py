"""The section `learner`, whose settings a learner of the user's own declares.

Only that learner's class knows them, and a config file must not cause an import. So the section is first read as it
was written, and is validated once the user is known to have named or allowed the class.
"""

from dataclasses import replace

from nmmo_common.errors import UserError
from nmmo_lab.config.files import ConfigFile
from nmmo_lab.config.flags import read_value
from nmmo_lab.config.settings import Layer, Settings
from nmmo_lab.config.validation import validate
from reinforcement_learning.algorithms.learners import import_learner, is_custom_learner
from reinforcement_learning.algorithms.spec import OWN_LEARNER_SECTION


def with_own_learner_settings(settings: Settings, file: ConfigFile | None, flags: Layer) -> Settings:
    """Return the settings with the section `learner` as the run's learner declares it. This imports that learner."""
    name = settings.run.learner
    if not is_custom_learner(name):
        return settings

    written = settings.section(OWN_LEARNER_SECTION).model_dump()
    declared = import_learner(name).settings
    if declared is None:
        if written:
            raise UserError(
                f"{OWN_LEARNER_SECTION}.{next(iter(written))} is not a setting, since {name} declares none. Give it a "
                "class `Settings` that extends nmmo_sim.settings.Section, and a constructor that takes `own_settings`."
            )
        return settings

    fields = declared.model_fields
    values = {key: read_value(fields[key], value) if key in fields else value for key, value in written.items()}
    from_flags = flags.get(OWN_LEARNER_SECTION, {})
    origins = {key: str(file.path) for key in written if file and key not in from_flags}
    section = validate(declared, OWN_LEARNER_SECTION, values, origins)
    return replace(settings, learner_settings={**settings.learner_settings, OWN_LEARNER_SECTION: section})
