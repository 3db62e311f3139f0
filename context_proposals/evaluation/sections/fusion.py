"""What fusion does to each outside detector's boxes."""

from __future__ import annotations

import numpy as np

from context_proposals.evaluation.predictions import Predictions, Sample
from context_proposals.evaluation.report import Chart, Exhibit, Finding, Gallery, Table
from context_proposals.metrics.average_precision import fusion_precision
from context_proposals.metrics.filtering import TRUE, Outcomes, removed_at, trade_off
from context_proposals.metrics.misses import misses_found
from context_proposals.metrics.recall import percent

LOSS_SHOWN = 10  # percent; no user would accept more
DEFINITIONS = (
    "Person and car boxes of 25 pixels or more are counted, from a score of 0.5, or 0.25 for a "
    "YOLO, unless a threshold was given. Weak boxes match a label but are not counted."
)
YOLOS = "the YOLOs, pooled"


def filtering(sample: Sample) -> dict[str, Finding]:
    predictions, charts = sample.predictions, {}
    rivals = {}
    for name, filtered in predictions.filtered.items():
        outcomes = filtered.outcomes(predictions.labels)
        cues = {
            "fusion": outcomes.margin,
            "score threshold": outcomes.score,
            "context alone": np.concatenate(filtered.contexts),
        }
        split = {cue: (by[outcomes.true], by[outcomes.false]) for cue, by in cues.items()}
        rivals[name] = {cue: removed_at(*scores) for cue, scores in split.items()}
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
                kind: (outcomes.score[rows], cues["context alone"][rows])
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
        "gains": gains_table(predictions, "Gain in AP40, and the detector's misses found (%)"),
        **charts,
        "lost": lost_gallery(predictions, "True detections that were rejected"),
    }


def filtering_table(predictions: Predictions, title: str) -> Table:
    chosen = {name: [filtered] for name, filtered in predictions.filtered.items()}
    if len(yolos := [each for name, (each,) in chosen.items() if "yolo" in name.lower()]) > 1:
        chosen[YOLOS] = yolos
    rows = {}
    for name, group in chosen.items():
        outcomes = Outcomes.concatenate([each.outcomes(predictions.labels) for each in group])
        aside = [bool(verdict.standing_aside) for each in group for verdict in each.verdicts]
        rows[name] = {**outcomes.summary(), "frames_aside": percent(np.array(aside))}
    return Table(title, rows, DEFINITIONS)


def gains_table(predictions: Predictions, title: str) -> Table:
    rows = {}
    for name, filtered in predictions.filtered.items():
        before = fusion_precision(filtered.given, predictions.labels)
        after = fusion_precision([each.rescored for each in filtered.verdicts], predictions.labels)
        rows[name] = {"AP before": before, "AP after": after, "AP gain": after - before}
        rows[name] |= misses_found(filtered.given, filtered.additions, predictions.labels)
    return Table(title, rows, "AP is the mean of Car and Pedestrian, with cyclists as DontCare.")


def lost_gallery(predictions: Predictions, title: str) -> Gallery:
    """The counted ones first, then the weak ones."""
    counted, weak = [], []
    for name, filtered in predictions.filtered.items():
        outcomes = filtered.outcomes(predictions.labels)
        lost = (outcomes.verdict == TRUE) & outcomes.rejected
        counted += exhibits(predictions, name, outcomes, lost & outcomes.counted)
        weak += exhibits(predictions, name, outcomes, lost & ~outcomes.counted)
    return Gallery(title, counted + weak)


def exhibits(
    predictions: Predictions, name: str, outcomes: Outcomes, chosen: np.ndarray
) -> list[Exhibit]:
    """The chosen boxes of one detector."""
    found, filtered = [], predictions.filtered[name]
    for frame, row in zip(outcomes.frame[chosen], outcomes.row[chosen], strict=True):
        given, outcome = filtered.given[frame], filtered.verdicts[frame].outcomes[row]
        caption = f"{name}: {given.names[row]} {given.scores[row]:.2f}, {outcome}"
        found.append(Exhibit(predictions.images[frame], given.xyxy[row], caption))
    return found


def _shown(lost: np.ndarray, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = np.searchsorted(lost, LOSS_SHOWN) + 1
    return lost[:count], removed[:count]
