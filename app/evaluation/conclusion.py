"""Which method to use, and whether its lead is real."""

from collections.abc import Sequence

from whyrec.evaluation.account import figure
from whyrec.evaluation.diff import RunResult, labels, obstacle, paired_tests
from whyrec.evaluation.run import Conclusion, PairedTest
from whyrec.methods.registry import METHODS
from whyrec.metrics.definitions import LOWER_IS_BETTER


def conclusion(results: Sequence[RunResult]) -> Conclusion | None:
    """None unless there are several runs and all can be compared. Runs go by their `labels`."""
    runs = [result.run for result in results]
    if len(runs) < 2 or any(obstacle(runs[0], run) for run in runs):
        return None
    metric = "mae" if all(run.metrics.get("mae") is not None for run in runs) else "ndcg"
    sign = 1 if metric in LOWER_IS_BETTER else -1
    named = dict(zip(labels(runs), results, strict=True))
    figures = {label: result.run.metrics.get(metric) or 0.0 for label, result in named.items()}
    best, second, *_ = ranked = sorted(named, key=lambda label: sign * figures[label])
    lead = next((test for test in paired_tests(named[best], named[second]) if test.metric == metric), None)
    is_real = None if lead is None else lead.p_value < 0.05
    use = next((label for label in ranked if named[label].run.method in METHODS), None)

    opening = f"Use {best}. Its" if use == best else f"{best} is best. Its"
    sentences = [
        f"{opening} {metric} is {figure(figures[best])}, against {figure(figures[second])} for {second}.",
        _lead(lead, is_real),
    ]
    if use not in (best, None):
        sentences.append(f"{best} cannot be served: of the methods that can, use {use} ({figure(figures[use])}).")
    return Conclusion(
        metric=metric, best=best, second=second, use=use, lead=lead, is_real=is_real, text=" ".join(sentences)
    )


def _lead(lead: PairedTest | None, is_real: bool | None) -> str:
    if lead is None:
        return "Whether that lead is real cannot be tested without each user's figures."
    if not lead.difference:
        return "They are level."
    return f"That lead {'is real' if is_real else 'may be chance'}: {lead}."
