"""Simple association rules (Ludewig and Jannach)."""

from miners.settings import MiningSettings, RulesPerItem


class ArSettings(MiningSettings):
    k: RulesPerItem = 20


F1_PRESET = {"min_confidence": 0.25}
