"""The command line. A command's module is imported only when it is the one to run."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from kavach import __version__
from kavach.agents.wording import one_line
from kavach.cli.arguments import FILE_HELP, as_count, as_path, as_share, as_text
from kavach.cli.terminal import Terminal
from kavach.interp.errors import Exit, NotDone
from kavach.project.problems import BadInput
from kavach.project.project import MANIFEST, find_folder

# A fixed width spares argparse from importing `shutil` to ask for the terminal's.
_FORMATTER = partial(RawDescriptionHelpFormatter, width=100)


def execute(words: Sequence[str]) -> int:
    """Runs a command line on `sys.stdout` and `sys.stderr`, and gives its exit code."""
    terminal = Terminal()
    try:
        code = _dispatch(list(words), terminal)
        terminal.flush()
    except Exit as exit:
        return exit.code
    return code


def _dispatch(words: list[str], terminal: Terminal) -> int:
    try:
        os.getcwd()
        options = _parse(words)
    except FileNotFoundError:
        terminal.error("the current folder has been removed", "change to another")
        return 1
    except SystemExit as exit:  # argparse has shown the help, the version or a mistake
        return int(exit.code or 0)
    try:
        return import_module(f"kavach.cli.{options.module}").run(options, terminal) or 0
    except BadInput as bad:
        terminal.findings([bad.problem])
    except NotDone as error:
        terminal.error(*map(one_line, error.args))
    return 1


def _parse(words: list[str]) -> Namespace:
    split = words.index("--") if words[:1] in (["run"], ["worker"]) and "--" in words else len(words)
    options, extra = _parser(words[0] if words else "").parse_known_args(words[:split])
    options.args = words[split + 1 :]
    if options.command in ("test", "fmt", "eval"):  # argparse takes only the paths that come together
        options.paths += [word for word in extra if not word.startswith("-")]
        extra = [word for word in extra if word.startswith("-")]
    elif "words" in options:
        from kavach.cli.operator_commands import take_words

        extra = take_words(options, extra)
    elif options.command == "token" and options.file is None and extra and not extra[0].startswith("-"):
        options.file = extra.pop(0)  # argparse gives up on it at the first flag after the name
    if extra:
        advice = "; arguments for the program go after `--`" if options.command in ("run", "worker") else ""
        options.parser.error(f"unrecognized arguments: {' '.join(extra)}{advice}")
    if options.command in ("fmt", "eval"):
        options.file = options.paths or None
    if options.command == "lsp":
        return options
    is_named = options.paths or options.std if options.command == "test" else options.file is not None
    is_named = is_named or (options.command == "doc" and options.std) or (options.command == "token" and options.env)
    options.project = None if is_named else find_folder(os.curdir)
    if not is_named and options.project is None:
        options.parser.error(f"name a file: there is no `{MANIFEST}` in this folder or above it")
    return options


def _parser(first_word: str) -> ArgumentParser:
    """For `run` and `check`, which must start fast, the other commands are left out."""
    parser = ArgumentParser(
        "kavach",
        description="Kavach: a small language for AI agents that can be trusted with money, mail and files.",
        epilog=_examples("run hello.kav", "test", "run --help"),
        formatter_class=_FORMATTER,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"kavach {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, prog="kavach")

    def command(name: str, usage: str, summary: str, *examples: str) -> ArgumentParser:
        added = commands.add_parser(
            name,
            help=summary,
            usage=f"kavach {name} {usage}",
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=_examples(*examples),
            formatter_class=_FORMATTER,
            allow_abbrev=False,
        )
        added.set_defaults(parser=added, module=name)
        return added

    run = command(
        "run",
        "[FILE] [--model PROVIDER:NAME] [--dry-run | --record FILE | --replay FILE] [--trace]"
        "\n           [--resume | --fresh] [-- ARGS]",
        "check a program, then run it",
        "run hello.kav",
        "run --dry-run",
        "run --model ollama:qwen3 -- tickets.csv",
    )
    run.add_argument("file", nargs="?", metavar="FILE", help=FILE_HELP)
    run.add_argument("--model", type=_model, metavar="PROVIDER:NAME", help="send every ask to this model")
    how = run.add_mutually_exclusive_group()
    how.add_argument("--dry-run", action="store_true", help="change nothing outside, and make answers up; needs no key")
    how.add_argument("--record", type=as_path, metavar="FILE", help="save the exchanges with models")
    how.add_argument("--replay", type=as_path, metavar="FILE", help="take models' answers from FILE; all else is real")
    run.add_argument("--trace", action="store_true", help="show each model request and gated call, then the totals")
    _add_resend_flags(run)
    if first_word == "run":
        return parser

    check = command(
        "check",
        "[FILE] [--format json | --explain]",
        "find mistakes without running",
        "check hello.kav",
        "check --format json",
        "check --explain",
    )
    check.add_argument("file", nargs="?", metavar="FILE", help=FILE_HELP)
    output = check.add_mutually_exclusive_group()
    output.add_argument("--format", choices=("text", "json"), default="text", help="json goes to standard output")
    output.add_argument("--explain", action="store_true", help="print all that each agent can do, and under what rules")
    if first_word == "check":
        return parser
    from kavach.cli.operator_commands import add_operator_commands

    test = command(
        "test",
        "[PATH ...] [--std] [--filter TEXT] [--seed N] [--record] [--crashes] [--junit FILE]",
        "run examples, test blocks, and the code in comments and Markdown",
        "test",
        "test src README.md --filter refund",
    )
    test.add_argument("paths", nargs="*", metavar="PATH", help="files and folders; left out, the project's .kav files")
    test.add_argument("--std", action="store_true", help="run the standard library's own examples")
    test.add_argument("--filter", default="", metavar="TEXT", help="run the tests whose name or place holds TEXT")
    test.add_argument("--record", action="store_true", help="ask real models for `ai.Recorded()`, and save the answers")
    test.add_argument("--seed", type=int, default=0, metavar="N", help="the seed of random numbers (0)")
    test.add_argument("--crashes", action="store_true", help="also cut each agent off at every journal write")
    test.add_argument("--junit", metavar="FILE", help="also write the results there, as JUnit XML")

    _add_author_commands(command)
    lsp = command("lsp", "[--stdio]", "serve an editor with the Language Server Protocol", "lsp")
    lsp.add_argument("--stdio", action="store_true", help="talk on standard input and output, as it does anyway")
    _add_eval_command(command)
    add_operator_commands(command)
    _add_server_commands(command)
    _add_worker_command(command)
    return parser


def _add_resend_flags(parser: ArgumentParser) -> None:
    either = partial(parser.add_mutually_exclusive_group().add_argument, dest="resends", action="store_const")
    either("--resume", const="resume", help="after a run that did not finish, do not repeat what it had sent")
    either("--fresh", const="fresh", help="after a run that did not finish, send it all again")
    parser.set_defaults(resends="stop")


def _add_author_commands(command: Callable[..., ArgumentParser]) -> None:
    new = command("new", "NAME", "start a project with one agent and a test", "new shop")
    new.add_argument("file", metavar="NAME", help="the folder to make; one that is there must be empty")
    fmt = command("fmt", "[PATH ...] [--check]", "give source files the one layout", "fmt", "fmt --check src")
    fmt.add_argument("paths", nargs="*", metavar="PATH", help="files and folders; left out, the project's .kav files")
    fmt.add_argument("--check", action="store_true", help="change nothing, and fail if a file would change")

    doc = command(
        "doc",
        "[MODULE | --std] [--out DIR [--format markdown|html]] [--stubs]",
        "show the reference of a module, or write it as pages or as Python types",
        "doc std.ai",
        "doc String.split",
        "doc --out reference",
        "doc --stubs desk.kav",
    )
    doc.add_argument("file", nargs="?", metavar="MODULE", help=f"a module, a name in one, {FILE_HELP}")
    doc.add_argument("--std", action="store_true", help="the whole standard library")
    doc.add_argument("--out", metavar="DIR", help="write Markdown and HTML pages into this folder")
    doc.add_argument("--format", choices=("markdown", "html"), help="write only one kind of page")
    doc.add_argument("--stubs", action="store_true", help="write a .pyi file for what `kavach.load` gives")


def _add_eval_command(command: Callable[..., ArgumentParser]) -> None:
    scoring = command(
        "eval",
        "[PATH ...] [--model PROVIDER:NAME]... [--repeat N] [--min SHARE] [--jobs N] [--filter TEXT] [--format json]",
        "score prompts against live models",
        "eval",
        "eval --model ollama:qwen3 --model anthropic:claude-haiku-5-5 --repeat 3 --min 0.9",
    )
    add = scoring.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders; left out, the project's .kav files")
    add("--model", type=_model, action="append", metavar="PROVIDER:NAME", help="score this model; it may repeat")
    add("--repeat", type=as_count, default=1, metavar="N", help="run each case N times (1)")
    add("--min", type=as_share, default=0, metavar="SHARE", help="fail if a model passes less than this, from 0 to 1")
    add("--jobs", type=as_count, default=8, metavar="N", help="the most cases at one time (8)")
    add("--filter", default="", metavar="TEXT", help="run the evals whose name holds TEXT")
    add("--format", choices=("text", "json"), default="text", help="json gives an array")


def _add_server_commands(command: Callable[..., ArgumentParser]) -> None:
    serve = command(
        "serve",
        "[FILE] [--host ADDRESS] [--port N] [--allow-host NAME] [--max-events N] [--model PROVIDER:NAME] [--mcp-stdio]"
        "\n             [--hooks-port N [--hooks-host ADDRESS]] [--resume | --fresh]",
        "run a program, then offer its agents over HTTP and MCP",
        "serve",
        "serve desk.kav --port 9000",
        "serve --mcp-stdio",
    )
    serve.add_argument("file", nargs="?", metavar="FILE", help=FILE_HELP)
    serve.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (127.0.0.1)")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes any free one (8000)")
    serve.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="a name that clients use")
    serve.add_argument("--hooks-port", type=int, metavar="N", help="a second port, which takes only webhooks")
    serve.add_argument("--hooks-host", metavar="ADDRESS", help="where that one listens (as --host)")
    serve.add_argument("--max-events", type=int, default=10_000, metavar="N", help="the most in memory (10,000)")
    serve.add_argument("--model", type=_model, metavar="PROVIDER:NAME", help="send every ask to this model")
    serve.add_argument("--mcp-stdio", action="store_true", help="speak MCP on standard input and output, not HTTP")
    _add_resend_flags(serve)
    token = command(
        "token",
        "(new NAME [--send | --role ROLE] [--watch] [--env] | list | revoke NAME) [FILE]",
        "make, list or revoke the bearer tokens of a server",
        "token new shop --send",
        "token new ada --role finance --role operator",
        "token new audit --watch",
        "token new shop --send --env",
        "token revoke ada",
    )
    actions = token.add_subparsers(dest="action", required=True, prog="kavach token")
    new, listing, revoke = [actions.add_parser(name, allow_abbrev=False) for name in ("new", "list", "revoke")]
    for named in (new, revoke):
        named.add_argument("name", type=as_text, metavar="NAME", help="whose it is, as the audit log will say")
    for each in (new, listing, revoke):
        each.add_argument("file", nargs="?", metavar="FILE", help=FILE_HELP)
    right = new.add_mutually_exclusive_group()
    right.add_argument("--send", action="store_true", help="it may send events, and read those that it sent")
    right.add_argument("--role", type=as_text, action="append", default=[], help="it may answer this role's requests")
    new.add_argument("--watch", action="store_true", help="it may read every event, request and limit")
    new.add_argument("--env", action="store_true", help="store nothing, and also print the variable that admits it")
    token.set_defaults(env=False)


def _add_worker_command(command: Callable[..., ArgumentParser]) -> None:
    worker = command(
        "worker",
        "[FILE] [--max-events N] [--model PROVIDER:NAME] [-- ARGS]",
        "run a program, and take its agents' events from a cluster",
        "worker",
        "worker --max-events 20 --model ollama:qwen3",
    )
    worker.add_argument("--max-events", type=as_count, default=100, metavar="N", help="of each agent at one time (100)")
    worker.add_argument("--model", type=_model, metavar="PROVIDER:NAME", help="send every ask to this model")
    worker.add_argument("file", nargs="?", metavar="FILE", help=FILE_HELP)


def _examples(*lines: str) -> str:
    return "examples:" + "".join(f"\n  kavach {line}" for line in lines)


def _model(text: str) -> str:
    from kavach.ai.validation import model_text_problem

    if wrong := model_text_problem(text):
        raise ArgumentTypeError(wrong)
    return text
