"""Similarity, top matches and neighbor graphs: ids and checks around the engine.

A search of all rows goes from `matches.neighbors` to `matches.search_all`, which chooses between one
piece and tiles. One piece is a `Space`, which prepares the rows and calls the engine. The engine's
`TopK` then gets its ids back as a `Graph`.
"""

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
