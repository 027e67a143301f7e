"""Recommenders: one file each, on a shared path for filters, fill-in, batches and saving."""

from nearkin.core.resources import Resources
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.results import Recommendation
from nearkin.ranking.scores.dense import DenseScores
from nearkin.ranking.scores.shared import Ranking
from nearkin.ranking.scores.votes import Reason, Scores
from nearkin.recommenders.buy_again import BuyAgain
from nearkin.recommenders.content import ContentKNN
from nearkin.recommenders.demographic import DemographicKNN
from nearkin.recommenders.ease import EASE
from nearkin.recommenders.graph_filter import GraphFilter
from nearkin.recommenders.hybrid import Hybrid
from nearkin.recommenders.item_knn import ItemKNN
from nearkin.recommenders.model import Data, Model
from nearkin.recommenders.naming import MODELS, by_name
from nearkin.recommenders.next_item import NextItem
from nearkin.recommenders.popular import Popular
from nearkin.recommenders.predictors.baseline import Baseline
from nearkin.recommenders.predictors.rating_knn import RatingKNN
from nearkin.recommenders.predictors.rating_predictor import Prediction, RatingPredictor
from nearkin.recommenders.predictors.slope_one import SlopeOne
from nearkin.recommenders.recommender import Recommender
from nearkin.recommenders.saving import load
from nearkin.recommenders.trending import Trending
from nearkin.recommenders.user_knn import UserKNN

__all__ = [
    "EASE",
    "MODELS",
    "Baseline",
    "BuyAgain",
    "ContentKNN",
    "Data",
    "DemographicKNN",
    "DenseScores",
    "GraphFilter",
    "Hybrid",
    "ItemKNN",
    "Model",
    "NextItem",
    "Popular",
    "Prediction",
    "QueryBatch",
    "Ranking",
    "RatingKNN",
    "RatingPredictor",
    "Reason",
    "Recommendation",
    "Recommender",
    "Resources",
    "Scores",
    "SlopeOne",
    "Trending",
    "UserKNN",
    "by_name",
    "load",
]
