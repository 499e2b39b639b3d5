"""The steps that the state machine's dice choose from."""

PICKS = range(60)
STEPS = []
BYPASSES = []  # taken only in a run whose gates begin with `grant` and `break_glass`
WAIVERS = []  # and these only in a run whose tool begins with `autonomy`


def step(weight, among=STEPS, **choices):
    """How often the dice take it, and what they choose among for each of its arguments."""

    def register(method):
        among.extend([(method, choices)] * weight)
        return method

    return register
