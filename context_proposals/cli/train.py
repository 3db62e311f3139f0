"""`context-proposals train`: a model folder from folders of labelled frames."""

from __future__ import annotations

import argparse
import json
from dataclasses import fields
from pathlib import Path

from context_proposals.training.plan import Plan
from context_proposals.training.train import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, help="Holds NAME/train, and for scores NAME/val, for each data set."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The new model.")
    parser.add_argument(
        "--work",
        type=Path,
        metavar="DIR",
        help="For checkpoints, from which the same command goes on (default: OUT.work).",
    )
    for field in fields(Plan):
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            default=field.default,
            help=f"{field.metadata['help']} (default: {field.default or 'none'})",
        )


def main(args: argparse.Namespace) -> int:
    plan = Plan(**{field.name: getattr(args, field.name) for field in fields(Plan)})
    work = args.work or Path(f"{args.out}.work")
    card = train(args.data, args.out, work, plan)
    print(json.dumps(card["scores"], indent=2))
    print(f"Wrote {args.out}: set `model` to it. The checkpoints in {work} may be removed.")
    return 0
