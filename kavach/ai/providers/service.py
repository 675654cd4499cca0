"""What a provider's module says about where its API is found and how a caller signs in."""

from kavach.named_tuple import NamedTuple

AZURE_HOST = (
    r".+\.(?:openai\.azure|cognitiveservices\.azure|services\.ai\.azure|api\.cognitive\.microsoft)\.(?:com|us|cn)"
)
AZURE_MODEL_HOST = r".+\.(?:models\.ai|inference\.ai|inference\.ml)\.azure\.com"  # serves one model, at its root
VERTEX_HOST = r"(?:(?P<region>[a-z\d-]+)-)?aiplatform(?:\.(?P<area>[a-z]+)\.rep)?\.googleapis\.com"


class Service(NamedTuple):
    """Where a provider is found, and its habits."""

    title: str  # for messages
    url: str
    url_variables: tuple[str, ...]  # the first that is set replaces `url`
    key_variable: str
    needs_key: bool = True
    bare_port: int | None = None  # with this, a variable may hold `host` or `host:port`, meaning plain HTTP
    structured: bool = False  # whether a first try uses structured output unless told otherwise
    access: str = ""  # a module whose `find(model, service)` replaces `endpoint.find`, for a provider that signs
    second_key_variable: str = ""  # read when the first is not set
    version: str = "/v1"  # how its paths start, which an address may therefore end with, or not
    own_version: bool = False  # whether an address with a path, such as `/api/v4` or `/compat`, replaces `version`
    hides_cut_off: bool = False  # whether some servers call a reply complete that reached `max_tokens`
    hosted: bool = False  # whether its servers answer 429 to more requests than they can take
    token_variable: str = ""  # holds a bearer token, which stands in for the key
    headers_variable: str = ""  # holds more headers, one `name: value` a line
    dialect: str = ""  # the provider whose API it speaks, where a cloud serves more than one
