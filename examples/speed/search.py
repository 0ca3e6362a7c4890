"""Rank documents against queries by TF-IDF."""

import math
import re


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def rarity(word: str, documents: list[str]) -> float:
    containing = sum(word in words(document) for document in documents)
    return math.log((1 + len(documents)) / (1 + containing)) + 1


def search(documents: list[str], queries: list[str], limit: int = 5) -> list[list[int]]:
    """For each query, the positions of the best documents that match it. Ties go to the earlier one."""
    results = []
    for query in queries:
        weights = {word: rarity(word, documents) for word in words(query)}
        scored = []
        for position, document in enumerate(documents):
            score = sum(weight * words(document).count(word) for word, weight in weights.items())
            if score > 0:
                scored.append((-score / len(words(document)), position))
        results.append([position for _, position in sorted(scored)[:limit]])
    return results
