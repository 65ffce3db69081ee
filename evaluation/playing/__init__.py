"""Playing an evaluation's episodes, in one process or in several.

Each match is cut into *shards* of a few episodes, by protocol/shards.py. A shard's lives depend only on the request and
the shard, so it does not matter which process plays it, or when. The processes that play are called *jobs*.

    venue.py        the players and the worlds of one job, which play one shard at a time. Start here.
    jobs.py         handing out the shards, and taking in their lives
    child_job.py    the program of each job besides the first
    messages.py     what the jobs say to each other
    cores.py        how many jobs there are, and how many threads each has
    garbage.py      keeping the garbage collector from slowing a job's start
"""
