from functools import partial

import work
from anthropic import AsyncAnthropic
from instructor import from_anthropic
from ticket import Ticket

create = partial(from_anthropic(AsyncAnthropic()).create, model=work.MODEL, max_tokens=work.MAX_TOKENS)
work.perform(lambda prompt: create(response_model=Ticket, messages=[{"role": "user", "content": prompt}]))
