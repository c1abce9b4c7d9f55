"""What a second worker gains: python scripts/benchmarking/workers.py POOL MODEL CONLLU COPIES

POOL is dask, datasets, or forks, which sends nothing and so shows what the machine allows. The
treebank's `# text` lines make documents of ten sentences. One worker and two take turns. This
process has tagged before, and so have Dask's workers; the others are forked anew each time.
"""

import multiprocessing
import sys
import time
from functools import partial
from pathlib import Path

from more_itertools import chunked

from at_allennlp import Tagger

ROUNDS = 2


def count_words(texts: list[str], tagger: Tagger) -> list[int]:
    return [sum(len(each.tags) for each in found) for found in tagger.tag_texts(texts)]


def by_dask(client, shared, texts: list[str], workers: int) -> int:
    import dask.bag

    counts = dask.bag.from_sequence(texts, npartitions=40).map_partitions(count_words, shared)
    return sum(client.compute(counts, workers=list(client.nthreads())[:workers]).result())


def by_datasets(tagger: Tagger, texts: list[str], workers: int) -> int:
    from datasets import Dataset

    def add(batch: dict[str, list[str]]) -> dict[str, list[int]]:
        return {"words": count_words(batch["text"], tagger)}

    return sum(Dataset.from_dict({"text": texts}).map(add, batched=True, num_proc=workers)["words"])


def by_forks(tagger: Tagger, texts: list[str], workers: int) -> int:
    context = multiprocessing.get_context("fork")
    counts = context.SimpleQueue()

    def work(share: list[str]) -> None:
        counts.put(sum(count_words(share, tagger)))

    for first in range(workers):
        context.Process(target=work, args=(texts[first::workers],)).start()
    return sum(counts.get() for _ in range(workers))


def main(pool: str, model: str, treebank: str, copies: str) -> None:
    lines = Path(treebank).read_text(encoding="utf-8").splitlines()
    sentences = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    texts = list(map(" ".join, chunked(sentences, 10))) * int(copies)
    tagger = Tagger.load(model)
    if pool == "dask":
        from dask import delayed
        from dask.distributed import Client

        client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        run = partial(by_dask, client, delayed(client.scatter(tagger, broadcast=True)))
    else:
        run = partial({"datasets": by_datasets, "forks": by_forks}[pool], tagger)
        count_words(texts[:1], tagger)
    run(texts[: len(texts) // int(copies)], 2)
    for _ in range(ROUNDS):
        seconds = []
        for workers in (1, 2):
            start = time.perf_counter()
            words = run(texts, workers)
            seconds.append(time.perf_counter() - start)
        one, two = seconds
        print(f"{words:,} words: {one:.2f} s, then {two:.2f} s: {one / two:.2f} times", flush=True)
    if pool == "dask":
        client.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
