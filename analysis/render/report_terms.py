"""The definitions that the HTML report prints under its tables, by the heading that each explains."""

from analysis.tables.cells import MIN_CONFIDENCE_SHOWN

LEADERBOARD_TERMS = {
    "score": (
        "Mean progress on each task, times the task's weight, summed. Rows are in order of the share of their "
        "sampled points that they won. Only the head-to-head table says whether that order is sure."
    ),
    "on unseen tasks": "The score on the tasks that are not in the built-in training set, scaled to 100.",
    "IQM": (
        "Interquartile mean: the mean progress, in percent, on the middle half of the tasks, without the policy's "
        "best and worst quarter."
    ),
    "rating": (
        "A skill rating (Plackett-Luce) from the order of the policies in each round, ± its standard deviation. "
        "It starts at 25, and compares only within this table."
    ),
    "lifespan": "Mean ticks lived.",
    "-": "The data do not support this figure.",
}
PAIR_TERMS = {
    "round": "An episode, or a whole seed if the results have no Parquet file.",
    "share won": "Of the rounds, those in which it scored more on the tasks that it drew there. A tie counts half.",
    "confidence": (
        "That its true score is the higher. One pair of equal policies in 100 reaches 99%. "
        f"Under {MIN_CONFIDENCE_SHOWN:.0%}, the pair is too close to call."
    ),
    "-": "There is only one round, or the unknown points could reverse the order.",
}
WIN_TERMS = {
    "win rate": (
        "The share of all episodes that it won, with a 95% interval over episodes. Where several teams win "
        "together, they share one win."
    ),
    "by chance": "Its win rate if all teams were equally good: its share of the teams, in the episodes with a winner.",
    "undecided": "Episodes that ended with no winner. They count as not won.",
    "Elo": (
        "Meta MMO's rating, from 1000. In each episode, policies are ranked by their agents' mean progress, with 16 "
        "added for each winner. It follows the last episodes most."
    ),
    "rating": (
        "A skill rating (Plackett-Luce) from the same ranks, ± its standard deviation. It starts at 25, and "
        "compares only within this table."
    ),
    "lifespan, length": "Mean ticks that an agent lived, and that an episode lasted. A win ends every life.",
    "level": "The mean level of difficulty.",
}
WIN_PAIR_TERMS = {"confidence": PAIR_TERMS["confidence"].replace("score", "win rate")}
WRONG_TASKS = (
    "The score when each agent is shown another task's vector, and is still scored on its own task. A policy that "
    "scores as much in this way makes no use of its task."
)
GROUP_TERMS = {
    "group": "Runs whose histories differ only in the seed. Each counts with its last policy file that was scored.",
    "score": (
        "The mean over the runs of the weighted score: each task's mean progress times its weight, summed. "
        '"+ 5.6?" means that up to 5.6 more points are unknown, for tasks that a run never drew.'
    ),
    "IQM": (
        "Interquartile mean: the mean progress, in percent, on the middle half of all pairs of a run and a task. "
        "Every task counts the same."
    ),
    "with wrong tasks": f"{WRONG_TASKS} The drop is the points that a run loses by it.",
    "lead in score": (
        "The difference of the two scores. If its interval includes 0, the seeds do not show which is better."
    ),
    "probability of improvement": (
        "The chance that a run of the first group makes more progress than a run of the second, on a task picked at "
        "random. A tie counts half, so 0.5 means no difference. It says nothing of how much."
    ),
    "-": "The data do not support this figure.",
}
GROUP_WIN_TERMS = {
    "group": GROUP_TERMS["group"],
    "win rate": (
        "The mean over the runs of the share of episodes won. The run's policy and the yardstick each hold "
        "half of the teams, and an undecided episode counts as not won."
    ),
    "lead in win rate": "The difference of the two. If its interval includes 0, the seeds do not show which is better.",
}
LOST_POINTS_TERMS = {
    "worth": "The task's weight: the points that full progress on it gives. The next columns are the points lost.",
    "impossible on": (
        "Maps on which no path leads to the tile that the task asks for, and the share of the task's "
        "lives that were played there. No policy can win that share of its points. Other obstacles are not looked for."
    ),
    "-": "The task was never drawn, so the loss is unknown.",
}
