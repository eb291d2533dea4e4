"""RNet's triplets and loss, the k-shortest-path cost, and that cost for other people's trainers."""

from wayfox.reachability.cost import shortest_path_cost
from wayfox.reachability.online import OnlineRNet
from wayfox.reachability.streaming import StreamingCost
from wayfox.reachability.triplets import rnet_loss, sample_triplets
from wayfox.reachability.wrapper import ShortestPathCost

__all__ = [
    "OnlineRNet",
    "ShortestPathCost",
    "StreamingCost",
    "rnet_loss",
    "sample_triplets",
    "shortest_path_cost",
]
