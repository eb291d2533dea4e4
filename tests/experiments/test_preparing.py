from copy import deepcopy
from operator import attrgetter

import pytest

from wayfox.conf import ConfigError, load_config, load_evaluation_config
from wayfox.experiments.preparing import typed_for_environment, with_typed_arguments

LAKE, DOOR = "env.id=FrozenLake-v1", "env.id=MiniGrid-DoorKey-5x5-v0"


@pytest.mark.parametrize(
    ("world", "key", "text", "value"),
    [
        (LAKE, "env.kwargs.is_slippery", '"false"', False),
        (LAKE, "env.kwargs.is_slippery", "No", False),
        (LAKE, "env.kwargs.max_episode_steps", '"20"', 20),
        (LAKE, "env.kwargs.map_name", '"8"', "8"),
        (DOOR, "env.kwargs.max_steps", '"100"', 100),
        (DOOR, "env.kwargs.highlight", '"false"', False),  # Its base class takes that.
        (LAKE, "network.kwargs.picture_features", '"16"', 16),
    ],
)
def test_text_takes_the_type_of_its_parameter(world, key, text, value):
    given = load_config(["experiment=ppo", world, f"{key}={text}"])
    before, (group, _, name) = deepcopy(given), key.rpartition(".")
    found = attrgetter(group)(with_typed_arguments(given))[name]
    assert (found, type(found)) == (value, type(value))
    assert given == before


def test_so_it_does_in_an_evaluation():
    given = load_evaluation_config(["env.kwargs.is_slippery='false'"])
    typed = typed_for_environment("FrozenLake-v1", given.changes["env.kwargs"])
    assert typed["is_slippery"] is False


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("env.kwargs.is_slippery=flase", "is_slippery must be true or false, got 'flase'"),
        ("env.kwargs.icy='false'", "icy is the text 'false', and its parameter has no type"),
        ("env.kwargs.deep.x='False'", "deep.x is the text 'False'"),
    ],
)
def test_text_that_could_be_misread_as_true_is_refused(argument, message):
    with pytest.raises(ConfigError, match=message):
        with_typed_arguments(load_config(["experiment=ppo", LAKE, argument]))
