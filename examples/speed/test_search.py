"""What any faster search must still do."""

import math
import unittest

from bench import workload
from search import search


class Search(unittest.TestCase):
    def test_case_and_punctuation_are_ignored(self) -> None:
        self.assertEqual(search(["Red, FOX!", "foxes"], ["fox?"]), [[0]])

    def test_a_rare_word_counts_for_more(self) -> None:
        self.assertEqual(search(["the dog", "the cat", "a fox"], ["the fox"]), [[2, 0, 1]])

    def test_a_repeated_query_word_counts_once(self) -> None:
        self.assertEqual(search(["dog", "fox"], ["fox fox dog"]), [[0, 1]])

    def test_ties_go_to_the_earlier_document_up_to_the_limit(self) -> None:
        self.assertEqual(search(["fox"] * 9, ["fox"], limit=3), [[0, 1, 2]])

    def test_empty_input(self) -> None:
        self.assertEqual(search(["", "fox"], ["", "owl"]), [[], []])
        self.assertEqual(search([], ["fox"]), [[]])

    def test_the_timed_workload_gets_the_best_documents(self) -> None:
        documents, queries = workload(200, 12)
        texts = [document.lower().rstrip(".").split() for document in documents]
        for query, found in zip(queries, search(documents, queries), strict=True):
            scores = [0.0] * len(texts)
            for word in set(query.lower().rstrip(".").split()):
                weight = math.log(201 / (1 + sum(word in text for text in texts))) + 1
                for i, text in enumerate(texts):
                    scores[i] += weight * text.count(word) / len(text)
            best = sorted(filter(None, scores), reverse=True)[:5]
            self.assertEqual(len(set(found)), len(best))
            for position, score in zip(found, best, strict=True):
                self.assertAlmostEqual(scores[position], score)
