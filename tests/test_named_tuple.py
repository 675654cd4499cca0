"""Our `NamedTuple` makes the same classes as that of `typing`."""

import pickle
import typing

import pytest

from kavach import named_tuple


class Point(named_tuple.NamedTuple):
    """A place."""

    x: int
    y: "int | None" = None

    @property
    def doubled(self):
        return 2 * self.x


class Usual(typing.NamedTuple):
    """A place."""

    x: int
    y: "int | None" = None


def test_a_class_has_its_fields_defaults_and_members():
    for name in ("_fields", "_field_defaults", "__match_args__", "__doc__", "__module__", "__bases__", "__slots__"):
        assert getattr(Point, name) == getattr(Usual, name)
    assert typing.get_type_hints(Point) == typing.get_type_hints(Usual)
    point = pickle.loads(pickle.dumps(Point(1)._replace(y=3)))
    assert (repr(point), point.doubled) == ("Point(x=1, y=3)", 2)
    with pytest.raises(TypeError):
        Point()
