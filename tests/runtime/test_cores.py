import threading

import pytest

from at_allennlp.runtime.cores import worked_ahead


@pytest.fixture(autouse=True, params=["1", "2"])
def cores(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", request.param)
    return int(request.param)


def test_results_come_in_order_and_few_tasks_are_held():
    made = []

    def tasks():
        for number in range(50):
            made.append(number)
            yield number

    for count, result in enumerate(worked_ahead(str, tasks())):
        assert result == str(count)
        assert len(made) <= count + 3
    assert count == 49


def test_what_came_before_a_fault_in_the_input_is_given():
    def tasks():
        yield from range(5)
        raise ValueError("line 6")

    given = []
    with pytest.raises(ValueError, match="line 6"):
        given.extend(worked_ahead(abs, tasks()))
    assert given == [0, 1, 2, 3, 4]


def test_a_fault_in_the_work_is_raised_in_its_turn():
    given = []
    with pytest.raises(ZeroDivisionError):
        given.extend(worked_ahead(lambda number: 6 // number, [3, 2, 0, 1]))
    assert given == [2, 3]


def test_one_core_means_one_thread(cores):
    (worker,) = worked_ahead(lambda _: threading.current_thread(), [None])
    assert (worker is threading.current_thread()) == (cores == 1)
