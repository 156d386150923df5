"""The built-in policies, by name."""

from scheduler.policies.base import Policy
from scheduler.policies.baselines import Random, Sequential
from scheduler.policies.evar_field import EvarField
from scheduler.policies.evar_raptor import EvarRaptor
from scheduler.policies.paper import PaperPig, PaperRaptor

POLICIES: dict[str, type[Policy]] = {
    policy.name: policy
    for policy in (EvarRaptor, EvarField, PaperRaptor, PaperPig, Sequential, Random)
}
