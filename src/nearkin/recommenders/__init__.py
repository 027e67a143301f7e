"""Recommenders: one file each, on a shared path for filters, fill-in, batches and saving."""

from nearkin.ranking.scoring import Reason
from nearkin.recommenders.baseline import Baseline
from nearkin.recommenders.content import ContentKNN, DemographicKNN
from nearkin.recommenders.ease import EASE
from nearkin.recommenders.hybrid import Hybrid
from nearkin.recommenders.item_knn import ItemKNN
from nearkin.recommenders.naming import MODELS, by_name
from nearkin.recommenders.popular import Popular
from nearkin.recommenders.rating_knn import RatingKNN
from nearkin.recommenders.rating_predictor import Prediction, RatingPredictor
from nearkin.recommenders.recommender import Recommendation, Recommender
from nearkin.recommenders.saving import load
from nearkin.recommenders.slope_one import SlopeOne
from nearkin.recommenders.user_knn import UserKNN

__all__ = [
    "EASE",
    "MODELS",
    "Baseline",
    "ContentKNN",
    "DemographicKNN",
    "Hybrid",
    "ItemKNN",
    "Popular",
    "Prediction",
    "RatingKNN",
    "RatingPredictor",
    "Reason",
    "Recommendation",
    "Recommender",
    "SlopeOne",
    "UserKNN",
    "by_name",
    "load",
]
