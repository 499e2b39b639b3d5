"""The steps that the state machine's dice choose from."""

PICKS = range(60)
STEPS, BYPASSES = [], []  # the second are taken only in a run whose gates begin with those keys


def step(weight, among=STEPS, **choices):
    """How often the dice take it, and what they choose among for each of its arguments."""

    def register(method):
        among.extend([(method, choices)] * weight)
        return method

    return register
