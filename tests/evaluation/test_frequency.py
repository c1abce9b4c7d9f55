from at_allennlp.evaluation.frequency import assign_buckets, bucket_counts


def test_bucket_edges():
    training = [["a"] + ["b"] * 9 + ["c"] * 10 + ["d"] * 99 + ["e"] * 100 + ["\u00e9"]]
    assert assign_buckets(training, [["A", "a", "b", "c", "d", "e", "e\u0301"]]) == [
        [0, 1, 1, 2, 2, 3, 1]
    ]


def test_words_and_neighbours_within_the_sentence():
    buckets, gold = [[0, 3, 1], [0, 3]], [["N", "V", "N"], ["N", None]]
    tags = [["X", "V", "N"], ["N", "X"]]
    words = bucket_counts(buckets, gold, tags).sum(axis=1)
    assert words.tolist() == [[1, 2], [1, 1], [0, 0], [1, 1]]
    neighbours = bucket_counts(buckets, gold, tags, neighbours=True).sum(axis=1)
    assert neighbours.tolist() == [[1, 1], [1, 1], [0, 0], [2, 3]]
