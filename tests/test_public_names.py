"""Every name, parameter and flag that a release has documented still works.

The promises are text in `samples/public_names_v1.txt`, so that a tool which renames imports cannot change them. That
file explains its own notation. For the same reason, this module reaches the project only through names in strings.
"""

import functools
import inspect
import pkgutil
import re
from collections import defaultdict
from inspect import Parameter
from pathlib import Path
from types import SimpleNamespace

import pytest

SAMPLES = Path(__file__).parent / "samples"
POLICIES = Path(__file__).parents[1] / "policies"
SMALL_WORLD = {"num_agents": 8, "num_npcs": 8, "num_maps": 1}

# The modules that can be imported only if an optional library is installed, by the start of their names.
OPTIONAL_LIBRARIES = {"nmmo_lab.adapters.puffer": "pufferlib", "nmmo_lab.adapters.rllib": "ray.rllib"}


def read_promises():
    """Return the sample's Python names, grouped by module or object, and its flags, grouped by command."""
    names = defaultdict(list)
    flags = defaultdict(list)
    for line in (SAMPLES / "public_names_v1.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        owner, _, promise = line.partition(":")
        if owner.startswith("nmmo-lab "):
            flags[owner] += promise.split()
        else:
            names[owner].append(promise.strip())
    return names, flags


NAMES, FLAGS = read_promises()


@functools.cache
def example_objects():
    """Return one of each documented object whose class has no public name, or whose attributes only an instance has."""
    lab = pkgutil.resolve_name("nmmo_lab")
    vector_env = lab.vector_env(1, layout="compact", **SMALL_WORLD)
    frame, _ = vector_env.reset(seed=1)
    agent = pkgutil.resolve_name("agent_zoo:load")(POLICIES / "swift.pt", seed=0)
    choice = agent.decide(frame, vector_env.task_vectors)
    prediction = agent.predict(frame, vector_env.task_vectors)
    vector_env.close()

    with pkgutil.resolve_name("reinforcement_learning.recordings:Recording")(SAMPLES / "recording_v1.npz") as recording:
        steps = next(iter(recording.batches(1)))
    return {
        "<vector_env>": vector_env,
        "<parallel_env>": lab.parallel_env(**SMALL_WORLD),
        "<team_env>": lab.team_env(4, **SMALL_WORLD),
        "<frame>": frame,
        "<frame.agents>": SimpleNamespace(**dict.fromkeys(frame.agents.dtype.names)),
        "<choice>": choice,
        "<prediction>": prediction,
        "<recording>": recording,
        "<steps>": steps,
    }


def find_owner(name):
    """Return the module or the example object that some promises are about."""
    if name.startswith("<"):
        return example_objects()[name]
    for start, library in OPTIONAL_LIBRARIES.items():
        if name.startswith(start):
            pytest.importorskip(library)
    return pkgutil.resolve_name(f"{name}:")


def find_member(owner, path):
    """Return the member at a dotted path, or None for a field that its class only declares."""
    for name in path.split("."):
        classes = getattr(owner, "__mro__", ())
        is_declared = any(name in inspect.get_annotations(each) for each in classes)
        owner = getattr(owner, name, None) if is_declared else getattr(owner, name)
    return owner


def broken_parameters(function, promised):
    """Describe each way in which a call that fits the promised parameters would no longer fit the function."""
    present = inspect.signature(function).parameters
    kinds = {parameter.kind for parameter in present.values()}
    positional = [name for name, parameter in present.items() if parameter.kind is Parameter.POSITIONAL_OR_KEYWORD]
    problems = []

    always_given = set()
    by_position = True
    for position, text in enumerate(promised):
        name = text.rstrip("=")
        if name.startswith("**"):
            if Parameter.VAR_KEYWORD not in kinds:
                problems.append("it takes no further keywords")
        elif name.startswith("*"):
            by_position = False
            if name != "*" and Parameter.VAR_POSITIONAL not in kinds:
                problems.append("it takes no further positional arguments")
        elif name not in present:
            problems.append(f"{name} is gone")
        elif by_position and positional[position : position + 1] != [name]:
            problems.append(f"{name} has moved")
        if not text.endswith("="):
            always_given.add(name)

    for name, parameter in present.items():
        is_variadic = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if parameter.default is Parameter.empty and not is_variadic and name not in always_given:
            problems.append(f"{name} has become required")
    return problems


@pytest.mark.parametrize("owner_name", NAMES)
def test_documented_names_still_exist_and_take_their_parameters(owner_name):
    owner = find_owner(owner_name)
    problems = []
    for promise in NAMES[owner_name]:
        path, is_callable, parameters = promise.partition("(")
        try:
            member = find_member(owner, path)
        except AttributeError:
            problems.append(f"{path} is gone")
            continue
        if is_callable:
            promised = re.findall(r"[\w*=]+", parameters)
            problems += [f"{path}: {problem}" for problem in broken_parameters(member, promised)]
    assert not problems


@pytest.mark.parametrize("command", FLAGS)
def test_commands_still_have_their_flags(command, capsys):
    main = pkgutil.resolve_name("nmmo_lab.cli:main")
    with pytest.raises(SystemExit):
        main([*command.split()[1:], "--help"])

    # An option's line begins with its flags, as in "  -n N, --num-episode N". A mention in a help text does not count.
    listed = re.findall(r"^  (-\S+(?: \S+)*)", capsys.readouterr().out, re.MULTILINE)
    present = {word.rstrip(",") for option in listed for word in option.split()}
    assert not set(FLAGS[command]) - present
