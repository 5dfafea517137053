from random import Random

import pytest

from agents.runtime.line import Line


@pytest.mark.parametrize("seed", range(10))
def test_every_frame_arrives_once_and_in_order_whatever_resets_drop(seed):
    random, lines = Random(seed), (Line(), Line())
    said, heard, flying = ([], []), ([], []), [[], []]

    def arrive(end):
        if (frame := lines[1 - end].take(flying[end].pop(0))) is not None:
            heard[end].append(frame)

    for _ in range(500):
        end, luck = random.randrange(2), random.random()
        if luck < 0.4:
            said[end].append(random.randbytes(5))
            flying[end].append(lines[end].number(said[end][-1]))
        elif luck < 0.43:  # the oldest are lost, and those still queued go ahead of the repeats
            flying = [[*flying[at][random.randrange(4) :], *lines[at].kept] for at in (0, 1)]
        elif flying[end]:
            arrive(end)
    for end in 0, 1:
        while flying[end]:
            arrive(end)
    assert heard == said
    lines[0].take(lines[1].number(b""))
    assert not lines[0].kept
