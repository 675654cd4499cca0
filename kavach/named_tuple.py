"""A cheaper `typing.NamedTuple`, for the 160 classes that an agent defines at start-up.

Both give a `collections.namedtuple` with the members of the class's body. The one of `typing` also compiles and checks
each annotation, which takes longer than all the rest. mypy makes those checks.
"""

from collections import namedtuple
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class _Maker(type):
        def __new__(cls, name, bases, members):
            fields = type(name, (), members).__annotations__
            made = namedtuple(name, fields, defaults=[members[each] for each in fields if each in members])
            made.__annotations__ = fields
            for member in members.keys() - fields.keys():
                setattr(made, member, members[member])
            return made

    NamedTuple = type.__new__(_Maker, "NamedTuple", (), {})
