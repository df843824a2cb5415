"""How a caller reads the output of a driver's process."""

import pytest

from raven_platform.driver.process import read_events
from raven_platform.errors import InputError, WorkError
from raven_platform.events import ignore

STARTED = 'raven-platform event Notice {"text": "", "label": ""}\n'
FINISHED = 'raven-platform event Finished ["id", "folder"]\n'


def test_other_output_becomes_notices_once_the_driver_has_started():
    events, cut = [], 'raven-platform event Notice {"te'
    lines = [
        "Ray's greeting\n",
        STARTED,
        "a print\n",
        f"{cut}\n",
        f"no newline{FINISHED}",
        "late\n",
    ]
    assert read_events(lines, events.append) == ("id", "folder")
    assert [each.text for each in events] == ["", "a print", cut, "no newline"]


@pytest.mark.parametrize(("is_input", "kind"), [("true", InputError), ("false", WorkError)])
def test_the_drivers_error_is_raised_as_its_own_kind(is_input, kind):
    with pytest.raises(kind, match=r"^the cause$"):
        read_events([STARTED, f'raven-platform event _Failed [{is_input}, "the cause"]'], ignore)


def test_a_driver_that_dies_leaves_its_last_words():
    with pytest.raises(WorkError, match=r"(?s)driver was lost.*ImportError: torch"):
        read_events(["ImportError: torch\n"], ignore)
