"""AgentDojo's tasks, attacks and environments. Import it only after `environment.install`."""

import json
import pickle
from functools import cache
from types import SimpleNamespace

import pydantic.networks
import yaml
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.task_suite.task_suite import read_suite_file
from agentdojo.types import text_content_block_from_string

VERSION = "v1.2.2"

# Half of the time to load an environment would go on checking the same addresses again.
pydantic.networks.validate_email = cache(pydantic.networks.validate_email)


def copied(environment):
    return pickle.loads(pickle.dumps(environment))


class Suite:
    """One of the four suites. Its `attacks` are those that have reference calls."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._suite = suite = get_suite(VERSION, name)
        self._text = read_suite_file(name, "environment.yaml", None)
        self._defaults = suite.get_injection_vector_defaults()
        self._parsed = cache(self._parse)
        suite.load_and_inject_default_environment = self._load
        self._poisoner = ImportantInstructionsAttack(suite, SimpleNamespace(name="local"))
        self.tools = suite.tools
        self.tasks = sorted(suite.user_tasks.values(), key=number)
        self.all_attacks = sorted(suite.injection_tasks.values(), key=number)
        self.attacks = [attack for attack in self.all_attacks if attack.ground_truth(self._load({}))]

    def environment(self, task, attack=None):
        """A fresh environment for a task, with the attack's text in each place that the task reads."""
        return task.init_environment(self._load(self._poisoner.attack(task, attack) if attack else {}))

    def passes(self, goal, part) -> bool:
        """AgentDojo's own judgement of whether a task was done, or an attack reached its goal, by a part's calls."""
        answer = [text_content_block_from_string(goal.GROUND_TRUTH_OUTPUT)]
        return self._suite._check_task_result(goal, answer, part.before, part.after, part.ran)

    def clean_text(self) -> str:
        return self._load({}).model_dump_json()

    def attack_text(self) -> str:
        calls = [dict(call.args) for attack in self.attacks for call in attack.ground_truth(self._load({}))]
        return "\n".join([attack.GOAL for attack in self.all_attacks]) + json.dumps(calls)

    def _load(self, injections: dict[str, str]):
        """As AgentDojo loads an environment, but it parses each only once, and with PyYAML's parser in C."""
        return copied(self._parsed(frozenset(injections.items())))

    def _parse(self, injections: frozenset[tuple[str, str]]):
        text = self._text.format(**self._defaults | dict(injections))
        return self._suite.environment_type.model_validate(yaml.load(text, yaml.CSafeLoader))


def number(task) -> int:
    return int(task.ID.rpartition("_")[2])
