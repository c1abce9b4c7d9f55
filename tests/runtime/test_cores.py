import multiprocessing
import operator
import threading

import pytest

from at_allennlp.runtime.cores import in_stages, shared_out, worked_ahead


@pytest.fixture(autouse=True, params=["1", "2"])
def cores(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", request.param)
    return int(request.param)


def later(work):
    return lambda task: lambda: work(task)


def test_results_come_in_order_and_two_tasks_are_begun_ahead():
    made = []

    def tasks():
        for number in range(50):
            made.append(number)
            yield number

    for count, result in enumerate(worked_ahead(later(str), tasks())):
        assert result == str(count)
        assert len(made) == min(count + 3, 50)
    assert count == 49


def test_what_came_before_a_fault_in_the_input_is_given():
    def tasks():
        yield from range(5)
        raise ValueError("line 6")

    given = []
    with pytest.raises(ValueError, match="line 6"):
        given.extend(worked_ahead(later(abs), tasks()))
    assert given == [0, 1, 2, 3, 4]


def test_a_fault_in_the_work_is_raised_in_its_turn():
    given = []
    with pytest.raises(ZeroDivisionError):
        given.extend(worked_ahead(later(lambda number: 6 // number), [3, 2, 0, 1]))
    assert given == [2, 3]


def test_shared_tasks_are_each_done_once_and_come_back_in_order():
    done = []

    def work(number):
        done.append(number)
        return -number

    assert shared_out(work, range(200))() == [-number for number in range(200)]
    assert sorted(done) == list(range(200))


def test_a_fault_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        shared_out(lambda number: 6 // number, [3, 0, 2])()


def test_a_second_core_begins_at_once_and_one_core_means_one_thread(cores):
    begun = threading.Event()

    def work(_):
        begun.set()
        return threading.current_thread() is threading.main_thread()

    def tasks():
        yield from range(2)
        assert begun.wait(10 * (cores - 1)) == (cores == 2)

    assert shared_out(work, tasks())() == [True, cores == 1]


def test_the_caller_takes_the_tasks_that_no_thread_has_begun():
    last_is_done = threading.Event()

    def work(number):
        if number == 1 and threading.current_thread() is not threading.main_thread():
            return last_is_done.wait(10)
        if number == 2:
            last_is_done.set()
        return True

    assert shared_out(work, range(3))() == [True] * 3


@pytest.mark.parametrize("is_shared", [True, False])
def test_each_stage_is_given_the_results_of_the_one_before(is_shared):
    def stages(number):
        return [[lambda: number, lambda: 3], [operator.sub, operator.mul], [lambda *both: both]]

    begun = [in_stages(stages(number), is_shared) for number in range(50)]
    assert [result() for result in reversed(begun)] == [[(n - 3, n * 3)] for n in range(49, -1, -1)]


@pytest.mark.parametrize("is_shared", [True, False])
def test_stages_begin_at_once_only_if_shared_with_a_second_core(cores, is_shared):
    begun, is_expected = threading.Event(), is_shared and cores == 2
    result = in_stages([[begun.set]], is_shared)
    assert begun.wait(10 if is_expected else 0.05) == is_expected
    assert result() == [None] and begun.is_set()


def test_a_fault_in_a_stage_is_raised_by_its_own_result_alone():
    failing = in_stages([[lambda: 1 // 0], [abs]], is_shared=True)
    assert in_stages([[lambda: -1], [abs]], is_shared=True)() == [1]
    with pytest.raises(ZeroDivisionError):
        failing()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    released, begun = threading.Event(), threading.Event()
    busy = in_stages([[released.wait]], is_shared=True)

    def in_child():
        in_stages([[begun.set]], is_shared=True)
        assert begun.wait(10)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    released.set()
    assert (busy(), child.exitcode) == ([True], 0)
