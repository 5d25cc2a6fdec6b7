import json
from typing import NamedTuple

import pytest

from quantumkinf_cli.app import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        """Standard output as strict JSON, which has no Infinity or NaN."""
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def run_command(*arguments):
        status = main(list(map(str, arguments)))
        return Outcome(status, *capsys.readouterr())

    return run_command
