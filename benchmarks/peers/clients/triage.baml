generator python {
  output_type "python/pydantic"
  output_dir ".."
  default_client_mode async
  version "0.226.3"
}

client<llm> Loopback {
  provider anthropic
  options {
    base_url env.ANTHROPIC_BASE_URL
    api_key env.ANTHROPIC_API_KEY
    model "claude-haiku-4-5"
    max_tokens 1024
  }
}

enum Category {
  Billing
  Bug
  Question
  Other
}

class Ticket {
  category Category
  urgent bool
  summary string
  order_id int?
}

function Sort(prompt: string) -> Ticket {
  client Loopback
  prompt #"
    {{ _.role("user") }}
    {{ prompt }}
    {{ ctx.output_format }}
  "#
}
