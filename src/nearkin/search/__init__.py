"""Similarity, top matches and neighbor graphs: ids and checks around the engine."""

from nearkin.scale.partitions import Partitions
from nearkin.search.graph import Graph, Match
from nearkin.search.matches import neighbors, top_matches
from nearkin.search.pairs import similarity
from nearkin.search.streams import neighbor_blocks, write_neighbors

__all__ = [
    "Graph",
    "Match",
    "Partitions",
    "neighbor_blocks",
    "neighbors",
    "similarity",
    "top_matches",
    "write_neighbors",
]
