"""The learned feed-forward of `krls_ff`: a slow kernel model, and a quick observer beside it."""

from svmrl_ros.control.terms.feedforward.settings import FeedForwardSettings
from svmrl_ros.control.terms.feedforward.term import LearnedFeedForward

__all__ = ["FeedForwardSettings", "LearnedFeedForward"]
