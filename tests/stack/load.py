"""Steady requests in the background."""

import threading
from contextlib import contextmanager

import httpx

from tests.stack.processes import ADMIN_KEY, eventually


class Load:
    """`answers[replica]` grows by the response, or the error, of each request to /recommend."""

    def __init__(self, replicas):
        self.answers = {replica: [] for replica in replicas}

    def goes_on(self, requests=10):
        """Waits until each replica has answered some more."""
        marks = {replica: len(answers) + requests for replica, answers in self.answers.items()}
        eventually(lambda: all(len(self.answers[replica]) >= mark for replica, mark in marks.items()))

    def bodies(self):
        """Of all answers, none of which may be a failure."""
        answers = [answer for answers in self.answers.values() for answer in answers]
        assert [getattr(answer, "text", answer) for answer in answers if not getattr(answer, "is_success", False)] == []
        return [answer.json() for answer in answers]


@contextmanager
def steady_load(replicas, *bodies, pause=0.02):
    load, stopping = Load(replicas), threading.Event()

    def ask(replica, answers):
        with replica.client(ADMIN_KEY) as client:
            while not stopping.wait(pause):
                try:
                    answers.append(client.post("/recommend", json=bodies[len(answers) % len(bodies)]))
                except httpx.HTTPError as error:
                    answers.append(error)

    threads = [threading.Thread(target=ask, args=pair) for pair in load.answers.items()]
    for thread in threads:
        thread.start()
    try:
        load.goes_on()
        yield load
        load.goes_on()
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
    load.bodies()
