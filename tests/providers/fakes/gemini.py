from tests.providers.fakes import base
from tests.providers.fakes.base import SIGNATURE, Answer, Error, dump, halves, sse, vector

USAGE = {
    "promptTokenCount": base.INPUT,
    "cachedContentTokenCount": base.CACHE_READ,
    "candidatesTokenCount": base.OUTPUT - base.REASONING,
    "thoughtsTokenCount": base.REASONING,
}


def error(code, message, *details):
    status = {429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}.get(code, "INVALID_ARGUMENT")
    return {"error": {"code": code, "message": message, "status": status, "details": list(details)}}


def quota(name):
    return {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": name}]}


class Gemini(base.Fake):
    word, variant, model = "gemini", "Gemini", "gemini-3.5-flash"
    key_variable, url_variable, key_header = "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "x-goog-api-key"
    embedding_model = "gemini-embedding-001"
    usage = (base.INPUT, base.OUTPUT, base.CACHE_READ, 0, base.REASONING)
    overflow = Error(400, error(400, "The input token count (2000000) exceeds the maximum number of tokens allowed"))
    spent_quota = Error(429, error(429, "spent", quota("GenerateRequestsPerDayPerProjectPerModel")))

    def is_stream(self, exchange):
        return exchange.path.endswith(":streamGenerateContent?alt=sse")

    def error(self, status, message):
        return Error(status, error(status, message, *[quota("GenerateRequestsPerMinutePerProject")] * (status == 429)))

    def overload(self, message):
        return sse(error(503, message), end="\r\n")

    def reply(self, answer):
        return self._chunk(self._parts(answer, lambda text: [text] * bool(text)), answer.stop)

    def events(self, answer):
        *parts, last = [[part] for part in self._parts(answer, halves)] or [[]]
        return [sse(chunk, end="\r\n") for chunk in [*map(self._chunk, parts), self._chunk(last, answer.stop)]]

    def _parts(self, answer, split):
        parts = [{"text": piece, "thought": True} for piece in split(answer.thinking)]
        parts += [{"text": piece} for piece in split(answer.text)]
        parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]
        if answer.thinking:  # on the first call, or else on the last part
            parts[-len(answer.calls) or -1]["thoughtSignature"] = SIGNATURE
        return parts

    def _chunk(self, parts, stop=None):
        candidate = {"index": 0, "content": {"role": "model", **({"parts": parts} if parts else {})}}
        if stop:
            candidate["finishReason"] = {"end": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}[stop]
        return {"candidates": [candidate], "usageMetadata": USAGE if stop else {"promptTokenCount": base.INPUT}}

    def counted(self, tokens):
        return {"totalTokens": tokens}

    def embedded(self, body):
        return {"embeddings": [{"values": vector(one["content"]["parts"][0]["text"])} for one in body["requests"]]}

    def validate(self, path, body):
        """The SDK has types for each field of a request, but none for the whole."""
        from google.genai import types

        fields = {
            "contents": list[types.Content],
            "systemInstruction": types.Content,
            "generationConfig": types.GenerationConfig,
            "tools": list[types.Tool],
        }
        model, method = path.removeprefix("/v1beta/").split(":")
        if method == "batchEmbedContents":
            fields, bodies = {"content": types.Content}, body["requests"]
        elif method == "countTokens":
            bodies = [body.get("generateContentRequest", body)]
        else:
            assert method in ("generateContent", "streamGenerateContent?alt=sse")
            bodies = [body]
        for one in bodies:
            assert one.get("model", model) == model
            for name in one.keys() - {"model"}:
                base.adapter(fields[name]).validate_json(dump(one[name]), extra="forbid")

    def client(self, url):
        from google import genai

        return genai.Client(api_key="key", vertexai=False, http_options={"base_url": url, "api_version": "v1beta"})

    def read(self, url, stream):
        request = {"model": self.model, "contents": "Hello."}
        with self.client(url) as client:
            models = client.models
            chunks = list(models.generate_content_stream(**request)) if stream else [models.generate_content(**request)]
        parts = [part for chunk in chunks for part in chunk.parts]
        return Answer(
            "".join(part.text for part in parts if part.text and not part.thought),
            "".join(part.text for part in parts if part.thought),
            tuple((part.function_call.name, part.function_call.args) for part in parts if part.function_call),
        )

    def read_count(self, url):
        with self.client(url) as client:
            return client.models.count_tokens(model=self.model, contents="Hello.").total_tokens

    def read_embeddings(self, url, texts):
        with self.client(url) as client:
            reply = client.models.embed_content(model=self.embedding_model, contents=texts)
        return [embedding.values for embedding in reply.embeddings]
