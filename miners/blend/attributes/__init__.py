"""Rules whose antecedent or consequent is an attribute value. A value stands for the items that have it today.

A rule that leads from a history to an item y contributes

    sum over channels of  condition . strength(rule) . gain(y)
    condition = (sum over the n items x that meet it of  gain(x) . age_weight(age of x)) / n^saturation

Gains come from an item's own statistics and values, so a new item has them at once.
"""
