from whyrec.metrics.ragged import Ragged


def ragged(lists):
    return Ragged.of_lengths([len(each) for each in lists], [value for each in lists for value in each])


def unragged(lists):
    return [lists.values[start:end].tolist() for start, end in zip(lists.starts, lists.starts[1:], strict=False)]


def values(means):
    return {name: mean.estimate().value for name, mean in means.items()}
