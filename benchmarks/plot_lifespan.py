"""Plot a run's mean lifespan against steps: python benchmarks/plot_lifespan.py RUN_FOLDER PICTURE.png"""

import argparse
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

# Long lives are reported late and together, so single updates swing widely.
WINDOW = 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()

    def recent(values: pl.Expr) -> pl.Expr:
        return values.rolling_sum(WINDOW, min_samples=1)

    lives = pl.col("agent_episodes")
    lines = pl.read_ndjson(options.run / "metrics.jsonl", infer_schema_length=None).drop_nulls("length")
    lines = lines.with_columns(
        millions=pl.col("agent_step") / 1e6, mean=recent(pl.col("length") * lives) / recent(lives)
    )

    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axhspan(30, 35, color="0.8", label="untrained: 30 to 35")
    axes.plot(lines["millions"], lines["length"], ".", color="tab:blue", alpha=0.3, label="one update")
    axes.plot(lines["millions"], lines["mean"], color="tab:blue", label=f"all lives of the last {WINDOW} updates")
    axes.set(xlabel="agent steps (millions)", ylabel="mean lifespan (ticks)", xlim=0, ylim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(options.picture, dpi=130)
    print(f"Mean lifespan over the last {WINDOW} updates: {lines['mean'][-1]:.0f} ticks")


if __name__ == "__main__":
    main()
