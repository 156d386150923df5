"""The built-in policies, by name."""

from scheduler.baselines import Random, Sequential
from scheduler.paper import PaperPig, PaperRaptor
from scheduler.policy import Policy
from scheduler.raptor import EvarField, EvarRaptor

POLICIES: dict[str, type[Policy]] = {
    policy.name: policy
    for policy in (EvarRaptor, EvarField, PaperRaptor, PaperPig, Sequential, Random)
}
