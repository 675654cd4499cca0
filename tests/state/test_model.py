"""Random calls of a state give what a dict gives, across events and restarts, on one machine and in a cluster."""

import json
from decimal import Decimal
from random import Random

PROGRAM = """
type Op { method: String, name: String, size: Decimal, value: [Int] }

agent Desk {
    state first: [(String, Decimal): [Int]]
    state first_: [(String, Decimal): [Int]]
    on job(ops: [Op]) -> [String] {
        ops.map(op => {
            const key = (op.name, op.size)
            first_.set(key, [])
            match op.method {
                "get" => "{json.of(first.get(key))}"
                "keys" => "{json.of(first.keys())}"
                "update" => "{json.of(first.update(key, old => (old ?? []) + op.value))}"
                "set" => {
                    first.set(key, op.value)
                    "null"
                }
                _ => {
                    first.remove(key)
                    "null"
                }
            }
        })
    }
}

fn main() ! Error {
    const desk = Desk.start()
    for file in cli.args() {
        for ops in try json.decode<[[Op]]>(try fs.read_text(file)) { print("[{(try desk.job(ops)).join(",")}]") }
    }
}
"""
NAMES = ["", "a", "A", "a ", "a\0", "\1\1", "é", "e\u0301", "\uffff", "😀", '"\\', "1", "%s", "long" * 2_000]
SIZES = ["1", "1.0", "1.00", "-0.0", "0", "10", "9.5"]


def expected(model, method, name, size, value):
    key = name, Decimal(size)
    match method:
        case "get":
            return model.get(key)
        case "keys":
            return [list(key) for key in sorted(model)]
        case "update":
            model[key] = model.get(key, []) + value
            return model[key]
        case "set":
            model[key] = value
        case "remove":
            model.pop(key, None)
    return None


def test_a_state_is_a_dict(project):
    project.install("use std.json\n" + PROGRAM)
    random, model = Random(17), {}

    def op():
        method = random.choices(["get", "keys", "update", "set", "remove"], [4, 1, 4, 2, 3])[0]
        return {
            "method": method,
            "name": random.choice(NAMES),
            "size": random.choice(SIZES),
            "value": [random.randrange(9)],
        }

    for _ in range(2):
        events = [[op() for _ in range(random.randrange(80))] for _ in range(4)]
        text = json.dumps(events)
        for size in SIZES:
            text = text.replace(f'"size": "{size}"', f'"size": {size}')
        (project.folder / "ops.json").write_text(text)
        with project.live():
            code, out, err = project.run("ops.json")
        assert (code, err) == (0, ""), err
        found = [json.loads(line, parse_float=Decimal) for line in out.removesuffix("\n").split("\n")]
        assert found == [[expected(model, **each) for each in ops] for ops in events]
