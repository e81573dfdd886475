"""Work that is done ahead on other threads."""

from contextlib import closing

import pytest

from grammarevo.evaluation.lookahead import Lookahead


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_right_guesses_are_done_once(threads):
    done = []

    def work(job):
        done.append(job)
        return -job

    with closing(Lookahead(work, threads)) as ahead:
        results = [ahead.result(job, range(job + 1, 200)) for job in range(200)]
    assert results == [-job for job in range(200)]
    assert sorted(done) == list(range(200))


def test_a_wrong_guess_is_never_the_answer():
    with closing(Lookahead(str, 3)) as ahead:
        jobs = [0, 1, 7, 8, 9, 3, 3, 4]
        assert [ahead.result(job, range(job + 1, 20)) for job in jobs] == list(map(str, jobs))
