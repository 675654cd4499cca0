"""Examples, and the page on Python, with a provider that stands in for the model."""

import re
import runpy
import shutil
from contextlib import chdir
from decimal import Decimal

from kavach import register_provider
from tests.command import ROOT


def copied(name, folder, agent):
    shutil.copytree(ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns(".env", "agents", "*.db"))
    main = folder / name / "src" / "main.kav"
    model = 'model Model(name: "m", provider: Provider.Custom("example"))'
    main.write_text(main.read_text().replace(f"agent {agent} {{", f"agent {agent} {{\n{model}"))
    return folder / name


def test_the_fastapi_app(tmp_path):
    from fastapi.testclient import TestClient

    register_provider("example", lambda request: re.search(r"return (\S+)", request.messages[0].text)[1])
    app = runpy.run_path(str(copied("embedded", tmp_path, "Desk") / "app.py"))
    with app["refunds"], TestClient(app["app"]) as client:

        def claim(id, note):
            return client.post("/claims", json={"id": id, "customer": "ada", "note": note})

        for _ in range(2):
            assert claim(1, "return 200.10").json() == {"claim": 1, "amount": "200.10", "reference": "payment-1"}
        assert claim(2, "return 900").status_code == 409
        assert claim(3, "return 200").json() == {"detail": "not enough funds"}
        assert [claim("x", "return 1").status_code, claim(4, "a" * 2_001).status_code] == [422, 422]
        assert app["app"].state.bank.balance == Decimal("99.90")
        assert "Receipt" in client.get("/openapi.json").json()["components"]["schemas"]


def test_the_database_clerk(kavach):
    register_provider("example", lambda request: request.messages[0].text)
    folder = copied("database", kavach.folder, "Clerk(shop: Database)")
    code, prompt, errors = kavach("run", "--", "ADA@example.com", "Where is it?", cwd=folder)
    assert (code, errors) == (0, "")
    assert kavach("run", "--", "' OR 1 --", "?", cwd=folder).out == "We have no customer with that address.\n"
    assert "Ada has spent 59.35 euros" in prompt
    assert "Teapot" in prompt
    assert "Lamp" not in prompt
    assert "Sql.query" in (folder / "agents/Clerk/audit.log").read_text()


def test_the_python_in_the_manual(tmp_path):
    page = (ROOT / "spec" / "python.md").read_text()
    [program] = [block for block in re.findall(r"```kavach\n(.*?)```", page, re.DOTALL) if "pub agent" in block]
    (tmp_path / "shop.kav").write_text(program)
    names = {}
    with chdir(tmp_path):
        exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["shop"].shout("hi") == "HI"
    names["shop"].close()
