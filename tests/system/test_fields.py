import dataclasses
import pickle

import pytest

from repro.system.fields import Frozen


class Point(Frozen):
    x: int
    y: int = 0


class Place(Point):
    pass


def test_a_frozen_class_is_a_value():
    point = dataclasses.replace(Point(1), y=2)
    assert {point, pickle.loads(pickle.dumps(point))} == {Point(1, 2)}
    assert point not in (Point(1, 3), Place(1, 2))
    assert repr(point) == "Point(x=1, y=2)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        point.y = 3
    with pytest.raises(dataclasses.FrozenInstanceError):
        del point.y


@pytest.mark.parametrize(
    ("args", "named"), [((), {}), ((1, 2, 3), {}), ((1,), {"x": 2}), ((1,), {"z": 2})]
)
def test_wrong_arguments_are_refused(args, named):
    with pytest.raises(TypeError, match="Point takes the fields x, y"):
        Point(*args, **named)
