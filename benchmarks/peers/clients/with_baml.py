import work
from baml_client import b

work.perform(b.Sort)
