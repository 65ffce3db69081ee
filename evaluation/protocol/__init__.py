"""The protocol of an evaluation: who plays, where they sit, and what counts. Start with schedule.py.

entrants.py           the policies and yardsticks that take part
schedule.py           the game and the seating of each episode
seats.py              `--seats`: a chosen number of seats for each player
shards.py             cutting a match into shards, which can be played side by side
identity.py           what makes two attempts the same evaluation
scoring.py            each task's category and weight in the score
dealing.py            `--deal-tasks`: handing out tasks by those weights instead of drawing them
wrong_tasks.py        `--wrong-tasks`: the control that shows each agent another task than its own
impossible_tasks.py   finding the tasks that a map makes impossible
"""
