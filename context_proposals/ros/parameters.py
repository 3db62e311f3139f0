"""ROS parameters, generated from dataclasses of settings."""

from __future__ import annotations

import difflib
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import Field, fields, replace
from typing import Any, TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)

from context_proposals.core.errors import InputError
from context_proposals.core.settings import checked, parameter_sections
from context_proposals.core.textfiles import read_yaml

Group = TypeVar("Group")

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class Parameters:
    """`parameters[Settings]` is the current, immutable value of that dataclass.

    The node must declare its overrides automatically. That is the public way to read one that
    is misspelt, or is `1` where rclpy would insist on `1.0`.

    Attributes:
        errors: one for each group that was given a bad value, and so holds its defaults.
    """

    def __init__(self, node: Any, groups: Sequence[type]) -> None:
        self._node = node
        given = {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
        self._groups: dict[type, Any] = {}
        self.errors: list[InputError] = []
        for group in groups:
            values = {each.name: given[each.name] for each in fields(group) if each.name in given}
            try:
                self._groups[group] = group(**values)
            except InputError as error:
                self._groups[group] = group()
                self.errors.append(error)
            for declared in fields(group):
                self._declare(declared, getattr(self._groups[group], declared.name))
        own = names_in(groups)
        self._foreign = [n for n in given if n not in own and not n.startswith(_OF_ROS)]
        node.add_on_set_parameters_callback(self._change)

    def __getitem__(self, group: type[Group]) -> Group:
        """The defaults, for a group that this node does not have."""
        return self._groups.get(group) or group()

    def complaints(self, known: Collection[str], siblings: Collection[str]) -> Iterator[str]:
        """What the user set in vain. Other nodes share the `known` names and the files."""
        for name in self._foreign:
            if name not in known:
                close = difflib.get_close_matches(name.lower(), known, n=1)
                remedy = f"did you mean {close[0]}?" if close else "see `ros2 param list`."
                yield f"Unknown setting {name!r:.60}, which is ignored: {remedy}"
        namespace = self._node.get_namespace().rstrip("/")
        ours = [f"{namespace}/{name}" for name in (self._node.get_name(), *siblings)]
        for flag, path in zip(sys.argv, sys.argv[1:], strict=False):
            sections = _sections_of(path) if flag == "--params-file" else []
            if sections and not any(_matches(s, name) for s in sections for name in ours):
                yield (
                    f"The parameter file {path} is for {', '.join(sections)}, so {ours[0]} "
                    "ignores it: start the file with `/**:`."
                )

    def _declare(self, declared: Field[Any], value: Any) -> None:
        if self._node.has_parameter(declared.name):
            self._node.undeclare_parameter(declared.name)
        self._node.declare_parameter(
            declared.name, value, _descriptor(declared), ignore_override=True
        )

    def _change(self, changes: Sequence[Any]) -> SetParametersResult:
        groups = dict(self._groups)
        try:
            for change in changes:
                for group in groups:
                    for declared in fields(group):
                        if declared.name == change.name:
                            value = checked(declared, change.value)
                            groups[group] = replace(groups[group], **{change.name: value})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._groups = groups
        return SetParametersResult(successful=True)


def names_in(groups: Iterable[type]) -> set[str]:
    return {declared.name for group in groups for declared in fields(group)}


def _descriptor(declared: Field[Any]) -> ParameterDescriptor:
    about, kind = declared.metadata, type(declared.default)
    descriptor = ParameterDescriptor(
        description=about["help"],
        read_only=not about["live"],
        additional_constraints=" | ".join(about["choices"] or ()),
        dynamic_typing=kind is float and about["live"],  # `ros2 param set ... 1` sends an integer.
    )
    if about["limits"]:
        low, high = map(kind, about["limits"])
        if kind is int:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor


def _sections_of(path: str) -> list[str]:
    """The node names in a parameter file. rcl has accepted it, so any objection is dropped."""
    try:
        return [node for node, _ in parameter_sections(read_yaml(path))]
    except InputError:
        return []


def _matches(section: str, node_name: str) -> bool:
    """As in rcl, `/*` stands for one part of a name and `/**` for any number."""
    pattern = re.escape(section).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
    return re.fullmatch(pattern, node_name) is not None
