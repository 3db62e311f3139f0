"""What fusion does to each outside detector's boxes."""

from __future__ import annotations

import numpy as np

from context_proposals.evaluation.predictions import Filtered, Predictions, Sample
from context_proposals.evaluation.report import Chart, Exhibit, Finding, Gallery, Table
from context_proposals.metrics.average_precision import fusion_precision
from context_proposals.metrics.filtering import TRUE, Outcomes, removed_at, trade_off
from context_proposals.metrics.misses import misses_found
from context_proposals.metrics.recall import percent

LOSS_SHOWN = 10  # percent; no user would accept more
DEFINITIONS = (
    "Person and car boxes of score 0.5 and 25 pixels or more are counted. Lost and removed mean "
    "rejected or rescored below 0.5. Weak boxes match a label but are not counted."
)


def filtering(sample: Sample) -> dict[str, Finding]:
    predictions, charts = sample.predictions, {}
    rivals, gains = {}, {}
    for name, filtered in predictions.filtered.items():
        outcomes = filtered.outcomes(predictions.labels)
        cues = {
            "fusion": np.concatenate([verdict.margins for verdict in filtered.verdicts]),
            "score threshold": outcomes.before,
            "context alone": np.concatenate(filtered.contexts),
        }
        split = {cue: (by[outcomes.true], by[outcomes.false]) for cue, by in cues.items()}
        rivals[name] = {cue: removed_at(*scores) for cue, scores in split.items()}
        before = fusion_precision(filtered.given, predictions.labels)
        after = fusion_precision(
            [verdict.kept for verdict in filtered.verdicts], predictions.labels
        )
        gains[name] = {"AP before": before, "AP after": after, "AP gain": after - before}
        gains[name] |= misses_found(filtered.given, filtered.additions, predictions.labels)
        summary = outcomes.summary()
        charts[f"trade_off_{name}"] = Chart(
            f"{name}: what each cue removes",
            ("true lost, %", "false rejected, %"),
            {
                **{cue: _shown(*trade_off(*scores)) for cue, scores in split.items()},
                "these settings": ([summary["true_lost"]], [summary["false_rejected"]]),
            },
            dotted=("these settings",),
            x_limits=(-0.2, LOSS_SHOWN),
        )
        charts[f"scores_{name}"] = Chart(
            f"{name}: its score and the context's",
            ("detector score", "context score"),
            {
                kind: (outcomes.before[rows], cues["context alone"][rows])
                for kind, rows in (("true", outcomes.true), ("false", outcomes.false))
            },
            dotted=("true", "false"),
        )
    return {
        "filtering": filtering_table(predictions, "Filtering, %"),
        "rivals": Table(
            "False detections removed for 1.2 % of the true, %",
            rivals,
            "Each threshold is chosen on these frames, so this compares cues and promises nothing.",
        ),
        "gains": Table(
            "Gain in AP40, and the detector's misses found (%)",
            gains,
            "AP is the mean of Car and Pedestrian, with cyclists as DontCare.",
        ),
        **charts,
        "lost": lost_gallery(predictions, "True detections that were rejected or lost"),
    }


def filtering_table(predictions: Predictions, title: str) -> Table:
    rows = {
        name: {
            **filtered.outcomes(predictions.labels).summary(),
            "frames_aside": percent(np.array([bool(v.standing_aside) for v in filtered.verdicts])),
        }
        for name, filtered in predictions.filtered.items()
    }
    return Table(title, rows, DEFINITIONS)


def lost_gallery(predictions: Predictions, title: str) -> Gallery:
    """The counted ones first, then the weak ones."""
    counted, weak = [], []
    for name, filtered in predictions.filtered.items():
        outcomes = filtered.outcomes(predictions.labels)
        rejected = (outcomes.verdict == TRUE) & (outcomes.after == -np.inf)
        counted += _exhibits(
            predictions, name, filtered, outcomes, outcomes.true & outcomes.removed
        )
        weak += _exhibits(
            predictions, f"{name} (weak)", filtered, outcomes, rejected & ~outcomes.true
        )
    return Gallery(title, counted + weak)


def _exhibits(
    predictions: Predictions, name: str, filtered: Filtered, outcomes: Outcomes, chosen: np.ndarray
) -> list[Exhibit]:
    exhibits = []
    for index in np.flatnonzero(chosen):
        frame, row = outcomes.frame[index], outcomes.row[index]
        given, rejected = filtered.given[frame], filtered.verdicts[frame].rejected
        fate = "".join(rejected.reasons[rejected.ids == row]) or f"now {outcomes.after[index]:.2f}"
        caption = f"{name}: {given.names[row]} {given.scores[row]:.2f}, {fate}"
        exhibits.append(Exhibit(predictions.images[frame], given.xyxy[row], caption))
    return exhibits


def _shown(lost: np.ndarray, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = np.searchsorted(lost, LOSS_SHOWN) + 1
    return lost[:count], removed[:count]
