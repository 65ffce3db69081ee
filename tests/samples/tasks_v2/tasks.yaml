version: 2
tasks:
  - predicate: CountEvent
    args: {event: EAT_FOOD, N: [5, 20]}
    description: Eat $N times, for $$1.
    vector: [[1, 0, 0.5], [0, 1, -2]]
  - predicate: HoardGold
    args: {amount: 10}
    vector: [0.25, 0, 0]
