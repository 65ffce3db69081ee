version: 1
tasks:
  - predicate: CountEvent
    args: {event: EAT_FOOD, N: [3, 10]}
    weight: 2
    category: food
  - name: Patient
    args: {ticks: 50}
    category: time
    goal:
      sum:
        - product: [0.5, {TickGE: {num_tick: $ticks}}]
        - clip: {of: {threshold: {of: {HoardGold: {amount: 2}}, at: 1}}, low: 0, high: 0.5}
