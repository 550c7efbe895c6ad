import json
import logging

from whyrec.logs import Formatter


def record(message, error=None, **facts):
    made = logging.LogRecord("whyrec.x", logging.ERROR, "", 0, message, (), error and (type(error), error, None))
    made.facts = facts
    return made


def failure(user):
    try:
        try:
            {}[user]
        except KeyError as cause:
            raise ValueError(f"no history for {user}") from cause
    except ValueError as error:
        return error


def test_a_traceback_shows_where_and_never_the_data():
    line = Formatter(as_json=False).format(record("Failed.", failure("alice")))
    assert "in failure" in line and line.index("KeyError") < line.rindex("ValueError")
    assert "alice" not in line


def test_a_json_line_is_one_line_with_its_facts():
    line = Formatter(as_json=True).format(record("Job ended.", failure("alice"), job="a\nb"))
    entry = json.loads(line)
    assert "\n" not in line
    assert (entry["level"], entry["message"], entry["job"]) == ("ERROR", "Job ended.", "a\nb")
    assert entry["traceback"].endswith("ValueError")
