"""The flags that the commands tell people to paste."""

import shlex

import pytest

from trainium_support.commands import main as cli
from trainium_support.commands import shared
from trainium_support.domain.dataset import Stack, Stacks

FLAGS = {
    Stack("trn2", "2.29.1.0", "transformers", "5.24.0"): "",
    Stack("trn2", "2.29.1.0", "transformers", "5.22.2"): "--library-version 5.22",
    Stack("trn2", "2.29.1.0", "transformers", "5.22.1"): "--library-version 5.22.1",
    Stack("trn2", "2.28.7.0+ab", "transformers", "5.22.2"): "--compiler 2.28",
    Stack("trn2", "2.28.7.0+ab", "transformers", "5.22.1"): "--compiler 2.28 --library-version 5.22.1",
    Stack("trn3", "2.29.1.0", "transformers", "5.24.0"): "--target trn3",
    Stack("trn2", "2.29.1.0", "diffusers", "0.41.0"): "--library diffusers",
    Stack("trn2", "2.29.1.0", "transformers", "my $build"): "--library-version 'my $build'",
}


@pytest.mark.parametrize(("stack", "flags"), FLAGS.items())
def test_the_shortest_flags_choose_those_versions(stack, flags):
    stacks = Stacks(dict.fromkeys(FLAGS, True))
    assert shared.flags_for(stacks, stack) == flags
    assert stacks.choose(shared.stack_choice(cli.build_parser().parse_args(["check", *shlex.split(flags)]))) == stack
