"""A project whose payments need approval, with notices for `finance` and `operator`."""

from kavach.agents.wording import when
from tests.durability.project import desk

PAGE = "https://desk.example.com/ui/"
NOTIFY = f'[notify]\npage = "{PAGE}"\nroles = {{ finance = "TO_FINANCE", operator = "TO_OPS" }}\n'
APPROVED = 'can Bank, Clock\napprove Bank.pay when id.starts_with("acme") by "finance"'


def install(project, finance, operator):
    project.install(desk("try Bank.pay(id)", APPROVED))
    with open(project.folder / "kavach.toml", "a") as manifest:
        manifest.write(NOTIFY)
    project.env |= {"TO_FINANCE": finance, "TO_OPS": operator}


def notice_of(request):
    line = f"{request.id}: Bank.pay waits for finance. Answer by {when(request.until)}."
    return f"Desk: Bank.pay waits for finance\n{line}\nAnswer at {PAGE}#inbox/{request.id}"
