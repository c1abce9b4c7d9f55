import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import neg

import pytest

from at_allennlp.runtime.crew import Crew


def test_a_helper_and_the_waiting_thread_work_side_by_side():
    crew, meeting = Crew(helpers=1), threading.Barrier(2, timeout=10)
    first = crew.offer(lambda: None)
    jobs = [crew.offer(meeting.wait, after=[first]) for _ in range(2)]
    assert sorted(crew.results(jobs, joins_in_others=False)) == [0, 1]


def test_urgent_jobs_go_first_and_the_rest_in_order():
    crew, done = Crew(helpers=0), []
    jobs = [crew.offer(partial(done.append, name), urgent=name == "c") for name in "abc"]
    last = crew.offer(lambda *_: done.append("last"), after=jobs)
    crew.results([last], joins_in_others=True)
    assert done == ["c", "a", "b", "last"]


def test_a_waiting_thread_does_its_own_jobs_first():
    crew = Crew(helpers=0)
    other, own = crew.offer(int), crew.offer(str)
    assert crew.results([own], joins_in_others=True) == [""]
    assert not other.done()


def test_an_interruption_leaves_the_job_to_be_done_again():
    crew, tries = Crew(helpers=0), []

    def work():
        tries.append(1)
        if len(tries) == 1:
            raise KeyboardInterrupt
        return len(tries)

    job = crew.offer(work)
    with pytest.raises(KeyboardInterrupt):
        crew.results([job], joins_in_others=False)
    assert crew.results([job], joins_in_others=False) == [2]


def test_many_threads_share_a_crew_and_its_helpers_then_end():
    crew, workers = Crew(helpers=2), set()

    def work(number):
        workers.add(threading.current_thread())
        return number

    def negated(number):
        job = crew.offer(neg, after=[crew.offer(partial(work, number))])
        return crew.results([job], joins_in_others=True)[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(negated, range(500))) == [-number for number in range(500)]
    for thread in workers:
        thread.join(10)
    assert not any(thread.is_alive() for thread in workers)
