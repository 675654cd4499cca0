"""A `Model` in a store. `models_as_values` is from before it had `price` and `headers`: never write it again."""

import shutil
import time
from pathlib import Path

WRITTEN_MS = 1_798_841_754_000
FIXTURE = Path(__file__).parent / "models_as_values"
KEY = "made-up-0123456789"


def test_keys_totals_and_journals_still_know_a_model(project):
    shutil.copytree(FIXTURE, project.folder, dirs_exist_ok=True)
    code, out, err = project.run("today", shift_ms=WRITTEN_MS + 60_000 - time.time_ns() // 1_000_000)
    *results, printed, encoded = out.splitlines()
    assert (code, err) == (0, "")
    assert results == ["a", "finished c then", 'Denied(reason: "limit broken: count <= 1 per day by model")']
    assert printed.endswith("structured: none, fallbacks: [])")
    assert encoded.endswith('"structured":null,"fallbacks":[]}')


def test_headers_are_in_no_json_and_leave_the_store_with_their_event(kavach):
    """The store has the program's source, so that has the key in two parts."""
    source = f"""
        use std.json

        agent Desk(usual: Model) {{
            on job(id: Int, model: Model) -> String ! Error once by id {{ fail Error(json.stringify([model, usual])) }}
        }}

        const model = Model(name: "a", fallbacks: [Model(name: "b", headers: ["x-gateway": "{KEY[:8]}" + "{KEY[8:]}"])])
        print(Desk.start(model).job(1, model) catch error => "{{error}}")
    """
    kavach.write({"kavach.toml": '[package]\nname = "desk"\n', "src/main.kav": source})
    code, out, _ = kavach("run")
    assert (code, out.count('"headers":"<secret>"')) == (0, 2)
    files = [path for path in (kavach.folder / "agents").rglob("*") if path.is_file()]
    assert files
    assert not any(KEY.encode() in path.read_bytes() for path in files)
