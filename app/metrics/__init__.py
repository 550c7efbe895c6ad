"""Accuracy, bias and comprehensibility of recommendation lists."""
