from tests.providers.fakes import base
from tests.providers.fakes.base import HELLO, Answer, Error, dump, halves, vector, without


def line(value):
    return f"{dump(value)}\n".encode()


class Ollama(base.Fake):
    word, variant, model = "ollama", "Ollama", "qwen3"
    key_variable, url_variable = "OLLAMA_API_KEY", "OLLAMA_HOST"
    stream_type = "application/x-ndjson"
    embedding_model = "all-minilm"
    usage = (base.INPUT, base.OUTPUT, 0, 0, 0)
    counts = signs_thinking = takes_pdfs = refuses = sdk_sends_key = False
    overflow = Error(400, {"error": "the input length exceeds the context length"})

    def is_stream(self, exchange):
        return exchange.json.get("stream", True)

    def error(self, status, message):
        return Error(status, {"error": message})

    def overload(self, message):
        return line({"error": message})

    def reply(self, answer):
        message = {"role": "assistant", "content": answer.text}
        if answer.thinking:
            message["thinking"] = answer.thinking
        if answer.calls:
            message["tool_calls"] = [{"function": {"name": name, "arguments": given}} for name, given in answer.calls]
        ending = {"done": True, "done_reason": "length" if answer.stop == "cut" else "stop"}
        counts = {"prompt_eval_count": base.INPUT, "eval_count": base.OUTPUT}
        return {"model": self.model, "message": message, **ending, **counts}

    def events(self, answer):
        pieces = [Answer(thinking=half) for half in halves(answer.thinking)]
        pieces += [Answer(half) for half in halves(answer.text)] + [Answer(calls=(call,)) for call in answer.calls]
        chunks = [{"model": self.model, "message": self.reply(piece)["message"], "done": False} for piece in pieces]
        return [*map(line, chunks), line(self.reply(Answer(stop=answer.stop)))]

    def embedded(self, body):
        return {"embeddings": [vector(text) for text in body["input"]], "prompt_eval_count": len(body["input"])}

    def validate(self, path, body):
        from ollama._types import ChatRequest, EmbedRequest, Message, Options

        # The SDK lacks a chat's `truncate` and `shift`, and the ids of calls. The tests on a real server send them.
        known = without(body, "truncate", "shift", "tools")
        {"/api/chat": ChatRequest, "/api/embed": EmbedRequest}[path].model_validate(known, extra="forbid")
        ChatRequest.model_validate({"model": body["model"], "tools": body.get("tools")})  # schemas hold other keywords
        Options.model_validate(body.get("options", {}), extra="forbid")
        for turn in body.get("messages", []):
            images = [{"value": image} for image in turn.get("images", [])]
            calls = [without(call, "id") for call in turn.get("tool_calls", [])]
            fields = without(turn, "tool_call_id") | {"images": images, "tool_calls": calls}
            Message.model_validate(fields, extra="forbid")

    def client(self, url):
        import ollama

        return ollama.Client(host=url)

    def read(self, url, stream):
        with self.client(url) as client:
            reply = client.chat(self.model, HELLO, stream=stream)
            messages = [chunk.message for chunk in (reply if stream else [reply])]
        calls = [call.function for message in messages for call in message.tool_calls or []]
        return Answer(
            "".join(message.content for message in messages),
            "".join(message.thinking or "" for message in messages),
            tuple((call.name, call.arguments) for call in calls),
        )

    def read_embeddings(self, url, texts):
        with self.client(url) as client:
            return client.embed(self.embedding_model, texts).embeddings
